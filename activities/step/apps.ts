import type { ActionOf } from '../../core/actions.js';
import { allowsAnyApp, allowsApp } from '../../core/caveats.js';
import { appDenial, Denial, hasPermission, lacking } from '../../core/checks.js';
import { FabricError, forbidden } from '../../core/errors.js';
import { findUpload } from '../../store/uploads.js';
import type { Input, Intent } from '../devices/phone.js';
import { action } from './landing.js';
import type { Proposal, StepContext } from './proposal.js';

/** Actions that name an app, or resolve to one. */

// These reach another app's data or components from inside an allowed app, where no check of the foreground would see it.
const INDIRECT_SCHEME = /^(content|file|intent|android-app|android\.resource):/i;

function requireApp({ lease }: StepContext, app: string): void {
  if (!allowsApp(lease.caveats, app)) throw appDenial(lease.caveats, app);
}

async function send(context: StepContext, input: Input): Promise<Proposal> {
  return action(context, input, await context.phone.foreground());
}

export async function proposeOnPackage(context: StepContext, request: ActionOf<'launch' | 'stop' | 'uninstall'>) {
  const app = (request.package ?? request.target) as string;
  requireApp(context, app);
  if (request.type === 'uninstall') context.draft.needs.push('phone.install');
  if (request.type !== 'launch') return send(context, { type: request.type, package: app });
  const activity = await context.phone.resolve({ package: app });
  if (activity) return send(context, { type: 'start', activity });
  throw new FabricError(
    'no_launcher_activity',
    `${app} is not installed, or cannot be launched. List the apps to see which can.`,
  );
}

/** The rest of a URL often holds a secret, so the audit trail gets only this much. */
function originOf(uri: string): string {
  const host = URL.canParse(uri) ? new URL(uri).host : '';
  return uri.slice(0, uri.indexOf(':') + 1).slice(0, 40) + (host && `//${host.slice(0, 255)}`);
}

async function proposeStart(context: StepContext, intent: Intent, app: string | undefined): Promise<Proposal> {
  if (app) requireApp(context, app);
  const scheme = INDIRECT_SCHEME.exec(intent.data ?? '')?.[0].toLowerCase();
  if (scheme && !allowsAnyApp(context.lease.caveats)) {
    throw new Denial(
      'app_not_allowed',
      scheme,
      `A ${scheme} address could reach an app outside this lease. Use another kind.`,
    );
  }
  const activity = await context.phone.resolve({ intent, package: app });
  if (!activity) {
    throw new FabricError(
      'no_launcher_activity',
      'No single app handles that. Name one in "package", or check the address.',
    );
  }
  context.draft.detail = activity.package;
  requireApp(context, activity.package);
  return send(context, { type: 'start', activity, intent });
}

export function proposeUrl(context: StepContext, request: ActionOf<'open_url'>) {
  context.draft.target = originOf(request.url);
  return proposeStart(context, { action: 'android.intent.action.VIEW', data: request.url }, request.package);
}

export function proposeIntent(context: StepContext, { action, data, extras, package: app }: ActionOf<'intent'>) {
  context.draft.target = data ? `${action} ${originOf(data)}` : action;
  context.draft.needs.push('phone.intent');
  return proposeStart(context, { action, data, extras }, app);
}

export async function proposeInstall(context: StepContext, request: ActionOf<'install'>) {
  context.draft.needs.push('phone.install');
  const apk = await findUpload(context.store.db, context.lease.owner, request.upload);
  if (!apk && !hasPermission(context.lease, 'phone.install')) throw lacking('phone.install');
  if (!apk) throw new Denial('forbidden', 'upload', forbidden('upload').message);
  context.draft.target = apk.package;
  requireApp(context, apk.package);
  return send(context, { type: 'install', apk });
}
