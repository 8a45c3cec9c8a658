import { expect, it } from 'vitest';
import { watchScreen } from '../../activities/confinement/watch-screen.js';
import { hide, maskHidden, NOTHING_HIDDEN, updateHidden } from '../../core/hidden-fields.js';

const bounds = { left: 0, top: 0, right: 100, bottom: 100 };
const node = (rest: object): any => ({ className: 'View', package: 'a.bank', bounds, children: [], ...rest });
const field = (hint: string, text?: string) => node({ resourceId: 'a.bank:id/input', editable: true, hint, text });
const screenOf = (...children: object[]): any => ({
  width: 100,
  height: 100,
  windows: [{ kind: 'app', package: 'a.bank', bounds, root: node({ children }) }],
  foreground: { package: 'a.bank', screen: 'Main', role: 'app' },
});

it('shows a field that the owner filled again only once that very field is empty', () => {
  const filled = field('Card', '4111');
  const showsAfter = (...fields: object[]) => {
    const hidden = updateHidden(hide(NOTHING_HIDDEN, filled, { untilEmpty: true }), screenOf(...fields));
    return JSON.stringify(maskHidden(hidden, screenOf(filled))).includes('4111');
  };
  expect(showsAfter(filled, field('Card'))).toBe(false);
  expect(showsAfter(field('Search'))).toBe(false);
  expect(showsAfter(field('Card'))).toBe(true);
});

it('gives no result for a wait whose last read came after the owner took over', async () => {
  const session = { now: new Date(0), expires_at: new Date(1), caveats: { phone_allowed_apps: ['*'] } };
  const context: any = {
    session,
    notes: { hidden: NOTHING_HIDDEN },
    phone: { read: async () => screenOf(field('Card', '4111')) },
    store: { db: { query: async () => [{ ...session, taken_over: true }] } },
  };
  await expect(watchScreen(context, 0, {} as any, () => true)).rejects.toMatchObject({ code: 'owner_in_control' });
});
