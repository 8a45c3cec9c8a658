import { ORIENTATIONS, type Orientation } from '../../../core/orientation.js';
import { deviceError } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import { allOf, type Script, sh } from './script.js';
import { getSetting, putSetting } from './settings-provider.js';

const FOLLOWS_SENSOR = 'system/accelerometer_rotation';
const ROTATION = 'system/user_rotation';

/** Notes the phone's own settings first, so that any worker can put them back when the lease ends. */
export async function rotationScript({ adb, state }: ConnectedPhone, orientation: Orientation): Promise<Script> {
  const [size, sensor, rotation] = await adb.ask([sh`wm size`, getSetting(FOLLOWS_SENSOR), getSetting(ROTATION)]);
  if (sensor.status !== 0 || rotation.status !== 0) throw deviceError("The phone's rotation could not be read.");
  if (!(await state.read()).ownRotation) {
    await state.update({ ownRotation: { [FOLLOWS_SENSOR]: sensor.text.trim(), [ROTATION]: rotation.text.trim() } });
  }
  // A tablet that is not rotated is in landscape.
  const [, width, height] = size.text.match(/(\d+)x(\d+)/) ?? [];
  const turns = (ORIENTATIONS.indexOf(orientation) + (Number(width) > Number(height) ? 3 : 0)) % 4;
  // The pause lets the display turn before its windows are read.
  return allOf([putSetting(FOLLOWS_SENSOR, '0'), putSetting(ROTATION, String(turns)), sh`sleep 0.5`]);
}

export async function undoRotation({ adb, state }: ConnectedPhone): Promise<void> {
  const { ownRotation } = await state.read();
  if (!ownRotation) return;
  const [undone] = await adb.ask([allOf(Object.entries(ownRotation).map(([key, own]) => putSetting(key, own)))]);
  if (undone.status !== 0) throw deviceError("The phone's rotation could not be put back.");
  await state.update({ ownRotation: undefined });
}
