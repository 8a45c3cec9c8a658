import { Denial } from '../../core/errors.js';
import { fieldsIn, fieldsOf, isFilled, isHidden } from '../../core/hidden-fields.js';
import type { Layout, Point, Rect, UiNode } from '../../core/screen/model.js';
import type { StepContext } from '../actions/action.js';

/** A field that holds a secret can be replaced or submitted. Any other input could copy it out, or change it. */

export function hiddenFieldRefusal(): Denial {
  const message =
    'That field holds something that is not yours to see. You can submit it, or type over it with replace: true.';
  return new Denial('secret_not_allowed', 'hidden_field', message);
}

const guarded = ({ notes, byOwner }: StepContext, layout: Layout) =>
  byOwner ? [] : fieldsOf(layout).filter((field) => isFilled(field) && isHidden(notes.hidden, field));

const contains = ({ left, top, right, bottom }: Rect, { x, y }: Point) =>
  x >= left && x < right && y >= top && y < bottom;

/** A touch on such a field could select its text. One that another control takes, such as "show password", is harmless. */
export function refuseTouchOnHidden(context: StepContext, layout: Layout, at: Point, touched: UiNode | null): void {
  const takenByAnother = touched?.clickable && fieldsIn(touched).length === 0;
  if (!takenByAnother && guarded(context, layout).some((field) => contains(field.bounds, at)))
    throw hiddenFieldRefusal();
}

export function refuseKeyInHidden(context: StepContext, layout: Layout): void {
  if (guarded(context, layout).some((field) => field.focused)) throw hiddenFieldRefusal();
}
