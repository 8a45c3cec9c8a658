import type { CallToolResult } from '@modelcontextprotocol/server';
import { ApiError } from '../client/errors.js';
import type { ActResult, AppList, Observation, Session, StepResult } from '../core/api/resources.js';
import { describeCaveats } from '../core/caveats.js';
import type { ErrorCode, FabricError } from '../core/errors.js';
import { CALL_TIME_MS, type ToolCall } from './calls.js';
import type { LeasedPhone } from './leased-phone.js';

/** The API's answers, as a model reads them. */

export type Content = CallToolResult['content'];

export const said = (text: string): Content => [{ type: 'text', text }];

/** What the API's advice comes to for a model, which can wait only inside a tool. */
const NEXT_CALL: Partial<Record<ErrorCode, string>> = {
  owner_in_control: 'Call phone_look: it waits for the handback.',
  cancelled: `A tool call may take ${CALL_TIME_MS / 1000} s, so it was stopped there.`,
  device_locked: 'To have your owner unlock it, call phone_ask with kind "takeover".',
};

export function errorContent(error: FabricError, { requestId }: ToolCall): Content {
  const { body } = ApiError.of(error);
  const cause = error.code === 'partly_done' ? error.details?.cause : error.code;
  const advice = NEXT_CALL[cause as ErrorCode];
  return [
    ...said(JSON.stringify({ ...body, requestId: body.requestId ?? requestId })),
    ...(advice ? said(advice) : []),
  ];
}

export function allowance({ budget_remaining, actions_remaining }: StepResult): string {
  return `budget left ${budget_remaining}${actions_remaining === null ? '' : `, actions left ${actions_remaining}`}`;
}

export function screenContent(observation: Observation): Content {
  const { tree, screenshot, screenshot_blocked, screenshot_blocked_reason, notice } = observation;
  const screen = said(
    `App ${observation.package ?? 'unknown'}; ${allowance(observation)}.${notice ? ` ${notice}` : ''}\n${tree}`,
  );
  if (screenshot_blocked)
    return [...screen, ...said(JSON.stringify({ screenshot_blocked, screenshot_blocked_reason }))];
  if (!screenshot) return screen;
  return [
    ...screen,
    ...said(`For a point on this picture, add "of": [${screenshot.width}, ${screenshot.height}].`),
    { type: 'image', data: screenshot.data, mimeType: screenshot.mime_type },
  ];
}

export const look = async (phone: LeasedPhone) => screenContent(await phone.observe());

export function nextScreenContent(answer: Pick<ActResult, 'observation' | 'observation_error'>): Content {
  if (answer.observation) return screenContent(answer.observation);
  return said(`Done, so do not repeat it. The next screen was not read: ${JSON.stringify(answer.observation_error)}`);
}

/** What a step found out, besides the next screen. */
function findingsOf({ moved, rows, complete, tree, log, answer }: StepResult): string[] {
  return [
    moved === false && 'The list did not move: it is at its end.',
    rows !== undefined &&
      [`Rows${complete === false ? ', which stop before the end of the list' : ''}:`, ...rows].join('\n'),
    typeof tree === 'string' && `The screen:\n${tree}`,
    log !== undefined && `The app's log:\n${log}`,
    answer !== undefined && `Your owner answered: ${JSON.stringify(answer)}`,
  ].filter((it) => it !== false);
}

export const findingsContent = (result: StepResult): Content => findingsOf(result).flatMap(said);

export const actContent = (result: ActResult): Content => [...findingsContent(result), ...nextScreenContent(result)];

export const stepsContent = (results: StepResult[]): Content =>
  results.flatMap((result, index) => findingsOf(result).flatMap((it) => said(`Step ${index + 1}: ${it}`)));

export function leaseNotice({ state, device_id, caveats }: Session): string {
  const { apps, limits } = describeCaveats(caveats);
  const held = caveats.phone_confirm?.length
    ? ' Send a step that needs approval as usual: the call waits while your owner is asked.'
    : '';
  const points = caveats.phone_no_screenshot ? ' Points cannot be targets.' : '';
  return `Leased a ${state} phone (${device_id}). Apps: ${apps}. The token: ${limits.join('; ')}.${held}${points}`;
}

export function timeLeftNotice({ state }: Session, leftMs: number): string {
  const afterwards =
    state === 'persistent' ? 'Apps keep what they have saved' : 'The phone is then wiped, so finish up';
  return `This session ends in ${Math.max(0, Math.floor(leftMs / 1000))} s. ${afterwards}.`;
}

export function appsContent({ apps: all, secrets = [], ...step }: AppList, search = ''): Content {
  const apps = all.filter((app) => `${app.package} ${app.name ?? ''}`.toLowerCase().includes(search.toLowerCase()));
  return said(
    [
      `Apps: ${apps.length}${search && ` of ${all.length}`}; ${allowance(step)}`,
      ...apps.map((app) => (app.name ? `${app.package} ${JSON.stringify(app.name)}` : app.package)),
      ...(secrets.length > 0 ? ['Secrets, to type with {"type":"type","secret":NAME}:'] : []),
      ...secrets.map((secret) => `${secret.name} (in ${secret.apps.join(', ')})`),
    ].join('\n'),
  );
}
