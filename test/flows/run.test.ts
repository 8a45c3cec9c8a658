import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { FlowPhone } from '../../cli/flows/flow-phone.js';
import { FlowRun } from '../../cli/flows/run-flow.js';
import { formatLog } from '../../core/app-log.js';
import { FabricError } from '../../core/errors.js';
import { NOTHING_HIDDEN } from '../../core/hidden-fields.js';

it('gives an element time to appear after an input, before it takes it to be absent', async () => {
  let hasAppeared = false;
  const appear = () => {
    hasAppeared = true;
  };
  const act = async ({ type }: { type: string }) => {
    if (type === 'back') void sleep(20).then(appear);
    else if (hasAppeared) throw new FabricError('AssertionFailed', 'Error is on the screen.');
  };
  const device = new FlowPhone({ act } as any, 0, new AbortController().signal);
  await device.act({ type: 'back' });
  await expect(device.expect({ text: 'Error' }, false, 0)).rejects.toThrow('Error is on the screen');
});

it('fails a flow whose app crashed without a dialog, though no command saw it', async () => {
  const appId = 'org.shop';
  function run(message: string) {
    const log = formatLog(NOTHING_HIDDEN, appId, [{ atMs: 0, level: 'E', tag: 'AndroidRuntime', message }]);
    const device = { act: async () => ({ log }) };
    const options = {
      device,
      permissions: ['phone.device'],
      variables: {},
      secrets: new Map(),
      onStep() {},
      async onFailure() {},
    };
    const commands = [{ name: 'launchApp', given: {}, appId }];
    return new FlowRun(options as any).run({ env: {}, onStart: [], commands, onComplete: [] } as any);
  }
  await run('a warning');
  await expect(run('FATAL EXCEPTION: main')).rejects.toThrow('org.shop crashed');
});
