import { allowsAnyApp } from '../../core/caveats.js';
import { SYSTEM_UI } from '../../core/screen/model.js';
import type { ConfinedScreen, StepContext } from '../actions/action.js';
import type { Mark } from '../draw-marks.js';
import { framePicture } from '../picture.js';
import { readScreen } from './read-screen.js';

export const blocked = (reason: string) => ({ screenshot_blocked: true, screenshot_blocked_reason: reason });

/**
 * A picture of the screen that was just read, with keyboards, system bars and hidden fields blacked out. With
 * `readAgain`, what came up between the read and the picture is kept out of it too.
 */
export async function photograph(
  context: StepContext,
  before: ConfinedScreen,
  { maxSide, marks, readAgain }: { maxSide: number; marks?: Mark[]; readAgain: boolean },
) {
  const { phone, session, notes, byOwner } = context;
  const { width, height } = before.layout;
  if (byOwner)
    return { screenshot: await framePicture(await phone.screenshot(), { width, height, masks: [], marks, maxSide }) };

  const hides = notes.hidden.fields.length > 0;
  // The list of recent apps shows pictures of them, in which no field can be found.
  const showsOthers = ({ withheld, foreground }: ConfinedScreen) =>
    withheld || (hides && (foreground.role === 'launcher' || foreground.package === SYSTEM_UI));
  const otherApp = blocked('Another app is on the screen, or may be pictured on it.');
  if (showsOthers(before)) return otherApp;
  const image = await phone.screenshot();
  const after = readAgain && (hides || !allowsAnyApp(session.caveats)) ? await readScreen(context) : before;
  if (showsOthers(after)) return otherApp;
  // A field that moved in between may have been anywhere along its way.
  if (JSON.stringify(after.blanked) !== JSON.stringify(before.blanked))
    return blocked('The screen was moving. Try again.');
  const bars = [...before.layout.windows, ...after.layout.windows]
    .filter((it) => it.kind !== 'app')
    .map((it) => it.bounds);
  return {
    screenshot: await framePicture(image, { width, height, masks: [...bars, ...before.blanked], marks, maxSide }),
  };
}
