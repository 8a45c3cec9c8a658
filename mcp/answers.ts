import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { ApiError } from '../client/errors.js';
import type { Phone } from '../client/phone.js';
import type { ActResult, Observation, Session, StepResult } from '../core/api/resources.js';
import type { FabricError } from '../core/errors.js';
import type { ToolCall } from './calls.js';

/** The API's answers, as a model reads them. */

export type Content = CallToolResult['content'];

export const said = (text: string): Content => [{ type: 'text', text }];

export function errorContent(error: FabricError, { requestId }: ToolCall): Content {
  const { body } = ApiError.of(error);
  return said(JSON.stringify({ ...body, requestId: body.requestId ?? requestId }));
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
  const apps = caveats.phone_allowed_apps.includes('*') ? 'any' : caveats.phone_allowed_apps.join(', ') || 'none';
  const pixels = caveats.phone_no_screenshot ? ' No screenshots or points.' : '';
  return `Leased a ${state} phone (${device_id}) for ${caveats.phone_ttl_seconds} s. Apps allowed: ${apps}.${pixels}`;
}
