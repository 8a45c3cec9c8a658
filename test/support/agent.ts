import { expect } from 'vitest';
import { eventually } from './eventually.js';
import type { Fabric } from './fabric.js';

export const NOTES = 'com.example.notes';
export const BANK = 'com.example.bank';
export const COUNTER = 'com.example.counter';
export const MESSAGES = 'com.example.messages';
export const SETTINGS = 'com.example.settings';

type Holder = { jwt: string; token: string };

export const tap = (text: string) => ({ type: 'tap', target: { text } });
export const keyed = (key: string) => ({ 'idempotency-key': key });

export const nodesOf = (node: any): any[] => [node, ...node.children.flatMap(nodesOf)];

export function start(
  { http }: Pick<Fabric, 'http'>,
  { jwt, token }: Holder,
  body: object = {},
  headers?: Record<string, string>,
) {
  return http('POST', '/phone/sessions', { jwt, token, body, headers });
}

/** An open session, driven over plain HTTP. */
export function sessionOf({ http }: Pick<Fabric, 'http'>, { jwt, token }: Holder, started: any) {
  const path = `/phone/sessions/${started.id}`;
  const observe = (query = '') => http('GET', `${path}/observe?${query}`, { jwt, token });
  return {
    id: started.id as string,
    started,
    observe,
    act: (body: object, headers?: Record<string, string>) => http('POST', `${path}/act`, { jwt, token, body, headers }),
    batch: (steps: object[], rest: object = {}, headers?: Record<string, string>) =>
      http('POST', `${path}/batch`, { jwt, token, body: { steps, ...rest }, headers }),
    apps: () => http('GET', `${path}/apps`, { jwt, token }),
    text: async (): Promise<string> => (await observe('format=text')).body.tree,
    end: () => http('POST', `${path}/end`, { jwt, token }),
    read: async () => (await http('GET', path, { jwt, token })).body,
    trace: async (): Promise<any[]> => (await http('GET', `${path}/actions?limit=1000`, { jwt, token })).body.actions,
  };
}

export async function open(fabric: Pick<Fabric, 'http'>, holder: Holder, body: object = {}) {
  const answer = await start(fabric, holder, body);
  expect(answer.status, JSON.stringify(answer.body)).toBe(201);
  return sessionOf(fabric, holder, answer.body);
}

export async function delegate(fabric: Fabric, parent: Holder, request: Record<string, any>) {
  const { status, body } = await fabric.http('POST', '/tokens/attenuate', { ...parent, body: request });
  expect(status, JSON.stringify(body)).toBe(201);
  return { jwt: body.jwt as string, token: body.token as string, tokenId: body.id as string };
}

export function admin(fabric: Fabric, method: string, path: string, body?: object) {
  return fabric.http(method, `/admin${path}`, { jwt: fabric.adminJwt, body });
}

export function phonesAreFree(fabric: Fabric) {
  return eventually(async () => {
    const { devices, active_sessions } = (await admin(fabric, 'GET', '/phone/pool')).body;
    expect(active_sessions).toBe(0);
    expect(devices.filter((device) => device.status !== 'free')).toEqual([]);
  });
}

/** Ends whatever a test left open. */
export async function reset(fabric: Fabric) {
  await admin(fabric, 'POST', '/phone/global-halt');
  await admin(fabric, 'POST', '/phone/resume');
  await phonesAreFree(fabric);
}

export const refusal = ({ status, body }: { status: number; body: any }) => `${status} ${body.error}`;
