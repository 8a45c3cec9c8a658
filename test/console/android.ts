import { expect, onTestFinished, test } from 'vitest';
import { enrol } from '../android/pool.js';
import { MISSING_PROGRAMS } from '../android/simulator/adb.js';
import { SimulatedPhone } from '../android/simulator/index.js';
import { NOTES } from '../support/agent.js';
import { textOf } from './browser.js';
import { admin, button, clientFor, fabric, lease, link, press, region, savePicture, signIn } from './rig.js';

export function onAndroid() {
  test.skipIf(MISSING_PROGRAMS.length > 0)(
    'a session on the simulated phone is watched, approved and taken over',
    async () => {
      const sim = await SimulatedPhone.start({});
      sim.gathersOutput = true;
      const owner = await fabric.owner();
      const { id: device, becomes } = await enrol(fabric, sim, { dedicated_to: owner.id, transport: 'shell' });
      onTestFinished(() => sim.close());
      await becomes('free');
      const stranger = clientFor(await fabric.owner());
      expect((await clientFor(owner).catalog()).phones).toContain(device);
      expect((await stranger.catalog()).phones).not.toContain(device);
      expect(
        await fabric.db.query('SELECT kept_for FROM device_apps WHERE device = $1 AND apps @> $2', [
          device,
          JSON.stringify([{ package: NOTES }]),
        ]),
      ).toEqual([{ kept_for: owner.id }]);

      const caveats = { phone_allowed_apps: [NOTES], phone_confirm: [{ app: NOTES }] };
      const { phone } = await lease(
        { owner, caveats, permissions: ['phone.use', 'phone.persist'] },
        { device, state: 'persistent' },
      );
      const tapping = phone.act({ type: 'tap', target: { text: 'New note' }, observe: 'text' });
      const { page } = await signIn(owner.jwt, `sessions/${phone.id}`, 'phone');
      const desk = await signIn(owner.jwt, `sessions/${phone.id}`, 'desk');
      await press(link(page, 'Open the request'));
      await page.getByRole('img', { name: 'A picture' }).waitFor();
      await press(button(page, 'Approve'));
      await tapping;
      await textOf(region(desk.page, 'Last screen seen')).toMatch(/Title.*Body/s);

      await press(button(desk.page, 'Take over'));
      await desk.page.getByRole('application', { name: 'The phone' }).waitFor();
      await savePicture(desk.page, 'android');
      desk.expectsFailedRequests = true;
      await admin.unenrol(device);
      await desk.page.getByText('This session has ended').waitFor();
    },
  );
}
