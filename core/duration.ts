const UNIT_SECONDS = { w: 604_800, d: 86_400, h: 3600, m: 60, s: 1 };
const PART = /(\d+(?:\.\d+)?) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?) */g;

/** Reads `90s`, `5m`, `1h30m`, `1.5h` or `7 days` as whole seconds. A bare number, or `M`, could mean two things. */
export function parseDuration(text: string): number | undefined {
  if (/M(?![a-z])/i.exec(text)?.[0] === 'M') return undefined;
  let seconds = 0;
  const rest = text.toLowerCase().replace(PART, (_, amount: string, unit: string) => {
    seconds += Number(amount) * UNIT_SECONDS[unit[0] as keyof typeof UNIT_SECONDS];
    return '';
  });
  return rest.trim() === '' && seconds >= 1 ? Math.round(seconds) : undefined;
}

/** The two largest units: `9m58s`, `6d23h`. */
export function formatDuration(seconds: number): string {
  let left = Math.max(0, Math.round(seconds));
  const parts = (['d', 'h', 'm', 's'] as const).map((unit) => {
    const amount = Math.floor(left / UNIT_SECONDS[unit]);
    left %= UNIT_SECONDS[unit];
    return amount > 0 ? `${amount}${unit}` : '';
  });
  const largest = parts.findIndex(Boolean);
  return largest < 0 ? '0s' : parts.slice(largest, largest + 2).join('');
}
