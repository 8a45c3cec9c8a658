import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApplicationFailure } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../store/package-path.js';
import { NOTES } from '../support/agent.js';
import { startFabric } from '../support/fabric.js';

test("the docs' workflow writes its note once, though each activity's first answer is lost", async () => {
  const fabric = await startFabric({ devices: 2 });
  onTestFinished(() => fabric.close());
  const { jwt, token } = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES] } });
  for (const [name, value] of Object.entries({ URL: fabric.url, JWT: jwt, TOKEN: token }))
    vi.stubEnv(`PHONE_FABRIC_${name}`, value);
  onTestFinished(() => void vi.unstubAllEnvs());

  // Inside the package, so that the example's imports resolve.
  const folder = mkdtempSync(packagePath('dist/example-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const page = readFileSync(packagePath('docs/integrating.md'), 'utf8');
  for (const [, name, code] of page.matchAll(/```ts\n\/\/ (\S+)\n([\s\S]*?)```/g))
    writeFileSync(join(folder, name), code);

  const loseFirstAnswer = (context) => ({
    inbound: {
      async execute(input, next) {
        const answer = await next(input);
        if (context.info.attempt === 1) throw ApplicationFailure.create({ message: 'lost', nextRetryDelay: 1 });
        return answer;
      },
    },
  });
  const connection = await NativeConnection.connect({ address: fabric.env.TEMPORAL_ADDRESS });
  onTestFinished(() => connection.close());
  const worker = await Worker.create({
    connection,
    namespace: fabric.env.TEMPORAL_NAMESPACE,
    taskQueue: 'notes',
    workflowsPath: join(folder, 'workflows.ts'),
    activities: await import(join(folder, 'activities.ts')),
    interceptors: { activity: [loseFirstAnswer] },
  });
  const run = { taskQueue: 'notes', workflowId: 'note', args: ['Durable'] };
  const screen = await worker.runUntil(fabric.temporal.workflow.execute('writeNote', run));

  expect(screen).toMatch(/^\d+ .*Durable/m);
  const { sessions } = (await fabric.http('GET', '/phone/sessions/mine', { jwt, token })).body;
  expect(sessions).toMatchObject([{ status: 'ended', actions_used: 4 }]);
});
