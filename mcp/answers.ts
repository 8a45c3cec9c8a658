import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { ApiError } from '../client/errors.js';
import type { Phone } from '../client/phone.js';
import type { ActResult, AppList, Observation, Session, StepResult } from '../core/api/resources.js';
import { describeCaveats } from '../core/caveats.js';
import type { ErrorCode, FabricError } from '../core/errors.js';
import type { ToolCall } from './calls.js';

/** The API's answers, as a model reads them. */

export type Content = CallToolResult['content'];

export const said = (text: string): Content => [{ type: 'text', text }];

/** What the API's advice comes to for a model, which can wait only inside a tool. */
const NEXT_CALL: Partial<Record<ErrorCode, string>> = {
  owner_in_control: 'Call phone_look: it waits for the handback.',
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

export const look = async (phone: Phone) => screenContent(await phone.observe({ format: 'text' }));

export function nextScreenContent(answer: Pick<ActResult, 'observation' | 'observation_error'>): Content {
  if (answer.observation) return screenContent(answer.observation);
  return said(`Done, so do not repeat it. The next screen was not read: ${JSON.stringify(answer.observation_error)}`);
}

export function leaseNotice({ state, device_id, caveats }: Session): string {
  const { apps, limits } = describeCaveats(caveats);
  const held = caveats.phone_confirm?.length
    ? ' Send a step that needs approval as usual: the call waits while your owner is asked.'
    : '';
  const points = caveats.phone_no_screenshot ? ' Points cannot be targets.' : '';
  return `Leased a ${state} phone (${device_id}). Apps: ${apps}. The token: ${limits.join('; ')}.${held}${points}`;
}

export function appsContent({ apps, secrets = [], ...step }: AppList): Content {
  return said(
    [
      `Apps: ${apps.length}; ${allowance(step)}`,
      ...apps.map((app) => (app.name ? `${app.package} ${JSON.stringify(app.name)}` : app.package)),
      ...(secrets.length > 0 ? ['Secrets, to type with {"type":"type","secret":NAME}:'] : []),
      ...secrets.map((secret) => `${secret.name} (in ${secret.apps.join(', ')})`),
    ].join('\n'),
  );
}
