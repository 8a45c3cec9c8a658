import { beforeAll, describe, expect } from 'vitest';
import type { PhoneDriver } from '../../activities/devices/phone.js';
import { describePhone } from '../support/phone-suite.js';
import { fenceAt } from '../support/phone-user.js';
import { describeAndroid, PAIRS, untilOnline } from './rig.js';

describeAndroid('the Android driver', (rig) => {
  describe.each(PAIRS)('on $name', ({ transport, profile }) => {
    let open: () => PhoneDriver;
    let reset: () => void;
    beforeAll(async () => {
      const first = await rig.phone(transport, { profile });
      await first.phone.endLease({ wipe: true }, fenceAt(0, 0));
      await first.phone.close();
      open = first.open;
      const packages = [...first.sim.packages];
      reset = () => {
        first.sim.tidy();
        first.sim.packages = new Map(packages);
      };
    });

    describePhone(
      'through the adb server',
      async () => {
        const phone = open();
        expect(await untilOnline(phone)).toMatchObject({ transport });
        return phone;
      },
      () => reset(),
    );
  });
});
