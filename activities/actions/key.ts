import type { ActionOf } from '../../core/actions.js';
import { allowsAnyApp } from '../../core/caveats.js';
import { mayBeInFront } from '../../core/confine.js';
import { Denial } from '../../core/errors.js';
import { hidesIn } from '../../core/hidden-fields.js';
import { EVERYDAY_KEYS, type KeyName, keyAllowed, keyNamed } from '../../core/keys.js';
import { clean } from '../../core/screen/labels.js';
import { refuseKeyInHidden } from '../confinement/guard-hidden-fields.js';
import { performInput } from '../confinement/perform-input.js';
import { checkForeground, readScreen } from '../confinement/read-screen.js';
import type { ActionModule } from './action.js';

const ACTIVATING_KEYS: KeyName[] = ['enter', 'center', 'space'];
// These submit a field or leave it, and do not touch its text.
const LEAVING_KEYS: KeyName[] = ['enter', 'tab', 'escape'];

export const key: ActionModule<ActionOf<'key' | 'back' | 'home'>> = {
  async prepare(context, task) {
    const { phone, session, draft, notes } = context;
    const given = task.type === 'key' ? task.key : task.type;
    const key = keyNamed(given);
    draft.target = key ?? context.mask(clean(String(given)));
    const before = await phone.foreground();
    // Home leaves any app, and back leaves a permission dialog without answering it.
    const inDialog = before.role === 'permission_dialog' && mayBeInFront(session.caveats, before);
    if (key !== 'home' && !(key === 'back' && inDialog)) checkForeground(context, before);
    if (!key || !keyAllowed(key, allowsAnyApp(session.caveats))) {
      const message = `That key is unknown, or could reach beyond this lease. Use type for characters, or one of: ${EVERYDAY_KEYS.join(', ')}.`;
      throw new Denial('key_not_allowed', draft.target, message);
    }
    if (before.role === 'launcher' && ACTIVATING_KEYS.includes(key) && (await readScreen(context)).withheld) {
      context.declare({ apps: [before.package] });
    }
    if (key === 'back' || key === 'home') notes.risk = 'safe';
    else if (!LEAVING_KEYS.includes(key) && hidesIn(notes.hidden, before.package))
      refuseKeyInHidden(context, (await readScreen(context)).layout);
    return { effect: { input: { type: 'key', key }, before } };
  },
  execute: performInput,
};
