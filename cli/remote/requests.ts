import { writeFile } from 'node:fs/promises';
import type { OwnerRequest, RequestOf, StepScreen } from '../../client/index.js';
import { confirmAsOwner, connect } from './connect.js';
import { type OutputOptions, print, printItem, remark } from './output.js';
import { excerpt } from './quoting.js';
import { nextCommands, requestLines, stepLines, summaryOf } from './request-text.js';
import { fromNow, type ListOptions, printList, table } from './table.js';

type ScreenOptions = OutputOptions & { screenshot?: string };

async function savePicture({ screenshot: file }: ScreenOptions, screen: StepScreen | null): Promise<void> {
  if (file === undefined) return;
  if (!screen?.screenshot) throw new Error('No picture was kept of that screen.');
  await writeFile(file, screen.screenshot.data, { encoding: 'base64', mode: 0o600 });
}

export async function list(options: ListOptions & RequestOf<'listRequests'>) {
  const { status, session, owner } = options;
  const fabric = await connect();
  const fetchAll = (page: { limit: number }) => fabric.each('listRequests', { status, session, owner, ...page });
  await printList(options, 'requests', fetchAll, (requests) =>
    table<OwnerRequest>(requests, {
      ID: (it) => it.id,
      KIND: (it) => it.kind,
      STATUS: (it) => it.status,
      ASKED: (it) => fromNow(it.created_at),
      AGENT: (it) => excerpt(it.agent),
      ABOUT: summaryOf,
    }),
  );
}

export async function show(id: string, options: ScreenOptions) {
  const request = await (await connect()).getRequest(id);
  print(options, request, () => [...requestLines(request), ...nextCommands(request)]);
  await savePicture(options, request.screen);
}

export async function showStep(id: string, seq: number, options: ScreenOptions) {
  const step = await (await connect()).stepScreen(id, { seq });
  const lines = stepLines(step).slice(1);
  print(options, step, () => (lines.length > 0 ? lines : ['Nothing was kept of that step.']));
  await savePicture(options, step.screen);
}

export async function approve(id: string, options: OutputOptions) {
  const fabric = await connect();
  await confirmAsOwner('Approve this step?', requestLines(await fabric.getRequest(id)));
  const request = await fabric.approve(id);
  print(options, request, () => [`Approved, for one use: ${summaryOf(request)}`]);
}

export async function answer(id: string, text: string, options: OutputOptions) {
  const fabric = await connect();
  await confirmAsOwner('Send your answer to the agent?', requestLines(await fabric.getRequest(id)));
  print(options, await fabric.answer(id, { text }), () => ['Answered.']);
}

export async function deny(id: string, options: OutputOptions & RequestOf<'deny'>) {
  const request = await (await connect()).deny(id, { message: options.message });
  print(options, request, () => [`Denied: ${summaryOf(request)}`]);
}

export async function watch(options: OutputOptions) {
  const fabric = await connect();
  const { id: owner } = await fabric.me();
  const open = new Set<string>();
  const announce = (request: OwnerRequest) => {
    const { id, kind, status, agent } = request;
    if (open.has(id) && status === 'pending') return;
    if (status === 'pending') open.add(id);
    else open.delete(id);
    if (status === 'pending' && process.stderr.isTTY) process.stderr.write('\u0007');
    printItem(options, request, [id, kind.padEnd(8), status.padEnd(8), excerpt(agent), summaryOf(request)].join('  '));
  };

  // The stream is open before the list is read, so that no request can fall between the two.
  const stopping = new AbortController();
  let onOpen = () => {};
  const opened = new Promise<void>((resolve) => (onOpen = resolve));
  const events = fabric.events({ onOpen, signal: stopping.signal });
  try {
    const first = events.next();
    await Promise.race([opened, first]);
    for await (const request of fabric.each('listRequests', { status: 'pending', owner })) announce(request);
    remark('Waiting for requests. `phone-fabric requests show ID` has the details. Ctrl-C stops.');
    for (let next = await first; !next.done; next = await events.next()) {
      if (next.value.request_id) announce(await fabric.getRequest(next.value.request_id));
    }
  } finally {
    stopping.abort();
  }
}
