import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TreeNode } from '../../core/screen/view.js';
import { launchChromium } from '../../test/support/chromium.js';
import { atMost } from '../report.js';
import { assertCount, COUNTER_APP } from '../rig/counter.js';
import type { Scenario } from './scenario.js';

const SCREEN_WIDTH = 1080;
// The page also looks by itself, 300 ms after an input. Taps come at uneven times, so that some meet such a look.
const PAUSES_MS = [50, 150, 250, 330, 450];

// The page paints only a picture that differs from the last one, and each tap changes the count.
const STOPWATCH = `
  const draw = CanvasRenderingContext2D.prototype.drawImage;
  let onPainted;
  CanvasRenderingContext2D.prototype.drawImage = function (...image) {
    draw.apply(this, image);
    requestAnimationFrame(() => onPainted?.());
  };
  addEventListener('pointerup', ({ timeStamp }) => {
    window.shownAfterMs = new Promise((resolve) => (onPainted = () => resolve(performance.now() - timeStamp)));
  }, true);`;

const nodesOf = (node: TreeNode): TreeNode[] => [node, ...node.children.flatMap(nodesOf)];

export const takeover: Scenario = {
  title: "from an owner's tap in the console until it shows the result, in Chromium",
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const { http } = fabric;
    const owner = await fabric.signInOwner();
    const { id, observation } = await http.call(await fabric.grant(), 'start', '', {
      launch: COUNTER_APP,
      observe: 'json',
    });
    const button = nodesOf(observation?.tree as TreeNode).find(({ text }) => text === 'Increment');
    assert(button);
    await http.call(owner, 'takeover', id);

    const browser = await launchChromium();
    try {
      const page = await browser.newPage({ viewport: { width: 390, height: 844 } });
      await page.addInitScript(STOPWATCH);
      await page.goto(`${http.url}/console#jwt=${owner.jwt}`);
      await page.getByRole('heading', { name: 'Sessions' }).waitFor();
      await page.evaluate(`location.assign('#/takeover/${id}')`);
      const picture = page.getByRole('application', { name: 'The phone' }).getByRole('img');
      await picture.click({ trial: true });
      const scale = ((await picture.boundingBox())?.width ?? 0) / SCREEN_WIDTH;
      const [left, top, right, bottom] = button.bounds;
      const position = { x: (scale * (left + right)) / 2, y: (scale * (top + bottom)) / 2 };

      const samplesMs: number[] = [];
      while (samplesMs.length < sizes.tailRounds) {
        await sleep(PAUSES_MS[samplesMs.length % PAUSES_MS.length]);
        await picture.click({ position });
        samplesMs.push(await page.evaluate<number>('shownAfterMs'));
      }
      assertCount((await http.call(owner, 'observe', id, { format: 'text' })).tree, sizes.tailRounds);
      report.latency('a tap, until its picture is painted', samplesMs, atMost(300));
    } finally {
      await browser.close();
    }
  },
};
