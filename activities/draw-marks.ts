import type { Rect } from '../core/screen/model.js';

/** Draws refs on a picture. The digits are drawn here, because a server may have no fonts. */

export interface Mark {
  ref: number;
  /** In the picture's own pixels. */
  bounds: Rect;
}

type Colour = [red: number, green: number, blue: number];

const MARK: Colour = [200, 0, 110];
const INK: Colour = [255, 255, 255];
/** Each digit is 5 dots wide and 7 high. A row is one character, whose value in base 32 holds its dots as bits. */
const DIGITS = [
  'ehhhhhe',
  '4c4444e',
  'eh1248v',
  'eh161he',
  '26aiv22',
  'vgu11he',
  '68guhhe',
  'v124888',
  'ehhehhe',
  'ehhf12c',
];
/** A dot is one pixel for each this many of the picture's longer side. */
const PIXELS_A_DOT = 450;

/** Outlines each mark on RGB pixels, and writes its ref in its top left corner. */
export function drawMarks(pixels: Buffer, width: number, height: number, marks: Mark[]): void {
  const fill = (left: number, top: number, wide: number, high: number, colour: Colour) => {
    const [from, to] = [Math.max(0, left), Math.min(width, left + wide)];
    for (let y = Math.max(0, top); y < Math.min(height, top + high) && from < to; y++) {
      pixels.fill(Uint8Array.from(colour), (y * width + from) * 3, (y * width + to) * 3);
    }
  };
  const dot = Math.max(1, Math.round(Math.max(width, height) / PIXELS_A_DOT));
  for (const { bounds } of marks) {
    const { left, top, right, bottom } = bounds;
    for (const y of [top, bottom - 1]) fill(left, y, right - left, 1, MARK);
    for (const x of [left, right - 1]) fill(x, top, 1, bottom - top, MARK);
  }
  const taken = new Map<string, number>();
  for (const { ref, bounds } of marks) {
    const digits = [...String(ref)];
    const [tagWidth, tagHeight] = [(6 * digits.length + 1) * dot, 9 * dot];
    // A list and its first row share a corner, so their tags stand side by side.
    const corner = `${Math.round(bounds.left / tagHeight)} ${Math.round(bounds.top / tagHeight)}`;
    const left = Math.min(taken.get(corner) ?? bounds.left, width - tagWidth);
    const top = Math.min(bounds.top, height - tagHeight);
    taken.set(corner, left + tagWidth + 2 * dot);
    fill(left, top, tagWidth, tagHeight, MARK);
    digits.forEach((digit, place) => {
      [...(DIGITS[Number(digit)] ?? '')].forEach((row, y) => {
        for (let x = 0; x < 5; x++) {
          const isSet = Number.parseInt(row, 32) & (16 >> x);
          if (isSet) fill(left + (1 + 6 * place + x) * dot, top + (1 + y) * dot, dot, dot, INK);
        }
      });
    });
  }
}
