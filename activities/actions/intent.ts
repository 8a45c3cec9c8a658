import type { ActionOf } from '../../core/actions.js';
import { allowsAnyApp } from '../../core/caveats.js';
import { Denial, FabricError } from '../../core/errors.js';
import { privatePartsOf } from '../../core/typed-text.js';
import { performInput } from '../confinement/perform-input.js';
import type { Intent } from '../devices/phone.js';
import type { ActionModule, InputEffect, StepContext } from './action.js';

// These reach another app's data or components from inside an allowed app, where no check of the foreground would see it.
const INDIRECT_SCHEME = /^(content|file|intent|android-app|android\.resource):/i;

export const openUrl: ActionModule<ActionOf<'open_url'>> = {
  prepare(context, { url, package: app }) {
    context.draft.target = originOf(url);
    return prepareStart(context, { action: 'android.intent.action.VIEW', data: url }, app);
  },
  execute: performInput,
};

export const intent: ActionModule<ActionOf<'intent'>> = {
  prepare(context, { action, data, extras, package: app }) {
    context.draft.target = data ? `${action} ${originOf(data)}` : action;
    context.rememberTyped(...Object.values(extras ?? {}).filter((value) => typeof value === 'string'));
    return prepareStart(context, { action, data, extras }, app);
  },
  execute: performInput,
};

/** The rest of a URL often holds a secret, so the audit trail gets only this much. */
function originOf(uri: string): string {
  const host = URL.canParse(uri) ? new URL(uri).host : '';
  return uri.slice(0, uri.indexOf(':') + 1).slice(0, 40) + (host && `//${host.slice(0, 255)}`);
}

async function prepareStart(context: StepContext, intent: Intent, app?: string): Promise<{ effect: InputEffect }> {
  const { phone, session, draft, declare } = context;
  context.rememberTyped(...privatePartsOf(intent.data ?? ''));
  if (app) declare({ apps: [app] });
  const scheme = INDIRECT_SCHEME.exec(intent.data ?? '')?.[0].toLowerCase();
  if (scheme && !allowsAnyApp(session.caveats)) {
    const message = `A ${scheme} address could reach an app outside this lease. Use another kind.`;
    throw new Denial('app_not_allowed', scheme, message);
  }
  // A launcher activity seldom answers to a bare MAIN, and this is how an app is launched with extras.
  const launches = app && intent.action === 'android.intent.action.MAIN' && !intent.data;
  const activity = await phone.resolve(launches ? { package: app } : { intent, package: app });
  if (!activity) {
    const message = 'No single app handles that. Name one in "package", or check the address.';
    throw new FabricError('no_launcher_activity', message);
  }
  draft.detail = activity.package;
  declare({ apps: [activity.package] });
  return { effect: { input: { type: 'start', activity, intent }, before: await phone.foreground() } };
}
