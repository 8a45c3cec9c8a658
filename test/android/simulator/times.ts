/**
 * How long each command would take on a real phone, in milliseconds. The simulator adds these up and never waits.
 * docs/android.md says which are published and which are assumed.
 */
export const TIMES = {
  dump: { light: 2100, heavy: 2200 },
  helperStart: 400,
  capture: { light: 150, heavy: 900 },
  input: 50,
  keystroke: 10,
  appStart: 500,
  keyboardStart: 300,
  screencap: 300,
  /** A program that starts a Java runtime of its own. */
  javaProgram: 400,
  otherProgram: 20,
};

export type Weight = keyof typeof TIMES.dump;

const after = (args: string[], name: string) => (args.includes(name) ? args[args.indexOf(name) + 1] : undefined);

export function durationOf([name, verb = '', ...args]: string[], screens: Weight): number {
  if (name === 'sleep') return Number(verb) * 1000;
  if (name === 'uiautomator') return TIMES.dump[screens];
  if (name === 'screencap') return TIMES.screencap;
  if (name === 'content') return TIMES.javaProgram;
  if (name === 'monkey' || (name === 'am' && verb === 'start' && args.includes('-W'))) return TIMES.appStart;
  if (name === 'am' && verb === 'instrument') {
    return TIMES.helperStart + Number(after(args, 'waitForIdleQuietMs') ?? 100) + TIMES.capture[screens];
  }
  if (name !== 'input') return TIMES.otherProgram;
  if (verb === 'text') return TIMES.input + TIMES.keystroke * (args[0]?.length ?? 0);
  return TIMES.input + (verb === 'swipe' ? Number(args[4] ?? 300) : 0);
}
