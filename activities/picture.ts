import { FabricError } from '../core/errors.js';
import type { Rect } from '../core/screen/model.js';
import { drawMarks, type Mark } from './draw-marks.js';

const JPEG_QUALITY = 75;
const CHANNELS = 3;
// Shrinking mixes each pixel into its neighbours: two by the cubic kernel, and one by the box filter before it.
const SHRINK_REACH_PX = 3;
const SHAPE_TOLERANCE = 0.01;

export interface Frame {
  /** The size of the screen that the masks refer to. */
  width: number;
  height: number;
  masks: readonly Rect[];
  /** Refs to draw, with their bounds on that screen. */
  marks?: Mark[];
  maxSide: number;
}

export interface Picture {
  mime_type: 'image/jpeg';
  /** Base64. */
  data: string;
  width: number;
  height: number;
}

interface Pixels {
  data: Buffer;
  info: { width: number; height: number };
}

function blackOut({ data, info }: Pixels, mask: Rect, frame: Frame, marginPx: number): void {
  if (mask.right <= mask.left || mask.bottom <= mask.top) return;
  const span = (from: number, to: number, scale: number, limit: number) =>
    [Math.max(0, Math.floor(from * scale) - marginPx), Math.min(limit, Math.ceil(to * scale) + marginPx)] as const;
  const [left, right] = span(mask.left, mask.right, info.width / frame.width, info.width);
  const [top, bottom] = span(mask.top, mask.bottom, info.height / frame.height, info.height);
  for (let y = top; y < bottom && left < right; y++) {
    data.fill(0, (y * info.width + left) * CHANNELS, (y * info.width + right) * CHANNELS);
  }
}

function unreadable(): never {
  throw new FabricError('device_error', 'The phone sent a screenshot that is not a readable image. Try again.');
}

/** Shrinks a screenshot to fit `maxSide`. Nothing under a mask has any effect on the result. */
export async function framePicture(image: Buffer, frame: Frame): Promise<Picture> {
  const { default: sharp } = await import('sharp');
  if (image.length === 0) unreadable();
  const source = await sharp(image).metadata().catch(unreadable);
  const distortion = (source.width / source.height) * (frame.height / frame.width);
  if (frame.masks.length > 0 && !(Math.abs(distortion - 1) <= SHAPE_TOLERANCE)) {
    throw new FabricError('device_error', 'The screen changed shape while its picture was taken. Try again.');
  }

  const scale = Math.min(1, frame.maxSide / Math.max(source.width, source.height));
  const scaled = (side: number) => Math.max(1, Math.round(side * scale));
  const [width, height] = [scaled(source.width), scaled(source.height)];
  const pixels = await sharp(image)
    .resize(width, height, { fit: 'fill', kernel: 'cubic', fastShrinkOnLoad: false })
    .removeAlpha()
    .toColourspace('srgb')
    .raw()
    .toBuffer({ resolveWithObject: true })
    .catch(unreadable);
  for (const mask of frame.masks) blackOut(pixels, mask, frame, scale < 1 ? SHRINK_REACH_PX : 0);
  const [x, y] = [
    (at: number) => Math.round((at * width) / frame.width),
    (at: number) => Math.round((at * height) / frame.height),
  ];
  const marks = (frame.marks ?? []).map(({ ref, bounds: { left, top, right, bottom } }) => ({
    ref,
    bounds: { left: x(left), top: y(top), right: x(right), bottom: y(bottom) },
  }));
  drawMarks(pixels.data, width, height, marks);

  const jpeg = sharp(pixels.data, { raw: { width, height, channels: CHANNELS } }).jpeg({ quality: JPEG_QUALITY });
  return { mime_type: 'image/jpeg', data: (await jpeg.toBuffer()).toString('base64'), width, height };
}
