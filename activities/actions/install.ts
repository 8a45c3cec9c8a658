import type { ActionOf } from '../../core/actions.js';
import { Denial, forbidden } from '../../core/errors.js';
import type { Foreground } from '../../core/screen/model.js';
import { findUpload } from '../../store/uploads.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule, StepContext } from './action.js';

async function apkOf({ store, session, declare }: StepContext, upload: string) {
  const apk = await findUpload(store.db, session.owner, upload);
  if (apk) return apk;
  declare({ needs: ['phone.install'] });
  throw new Denial('forbidden', 'upload', forbidden('upload').message);
}

export const install: ActionModule<ActionOf<'install'>, { upload: string; before: Foreground }> = {
  async prepare(context, { upload }) {
    const apk = await apkOf(context, upload);
    context.draft.target = apk.package;
    context.declare({ apps: [apk.package] });
    // The app could be a keyboard or an accessibility service, which reads and taps in every other app.
    const { session, notes, byOwner } = context;
    notes.needsApproval = !byOwner && Boolean(session.caveats.phone_confirm?.length || notes.hidden.hasSecret);
    return { effect: { upload, before: await context.phone.foreground() } };
  },
  async execute(context, { upload, before }, fences) {
    return performInput(context, { input: { type: 'install', apk: await apkOf(context, upload) }, before }, fences);
  },
};
