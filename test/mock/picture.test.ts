import fc from 'fast-check';
import sharp from 'sharp';
import { describe, expect, it } from 'vitest';
import { drawScreen } from '../../activities/devices/mock/draw.js';
import { apply, initialState, screenOf } from '../../activities/devices/mock/machine.js';
import { framePicture } from '../../activities/picture.js';
import type { Rect, UiNode } from '../../core/screen/model.js';

const SIZE = { width: 270, height: 600 };

function pictureWith({ left, top, right, bottom }: Rect, fill: string): Buffer {
  const patch = `<rect x="${left}" y="${top}" width="${right - left}" height="${bottom - top}" fill="${fill}"/>`;
  return Buffer.from(`<svg width="270" height="600"><rect width="270" height="600" fill="#888"/>${patch}</svg>`);
}

describe('framePicture', () => {
  const patch = { left: 0, top: 0, right: 270, bottom: 300 };
  const plain = pictureWith(patch, 'white');

  it.each([
    [300, 135, 300],
    [5000, 270, 600],
  ])('fits a side of %i and never enlarges', async (maxSide, width, height) => {
    const picture = await framePicture(plain, { ...SIZE, masks: [], maxSide });
    expect(picture).toMatchObject({ mime_type: 'image/jpeg', width, height });
    expect(await sharp(Buffer.from(picture.data, 'base64')).metadata()).toMatchObject({
      format: 'jpeg',
      width,
      height,
    });
  });

  it('blacks out a mask given in the screen’s own size, and leaves the rest', async () => {
    const masks = [{ left: -50, top: -50, right: 5000, bottom: 1200 }];
    const { data } = await framePicture(plain, { width: 1080, height: 2400, masks, maxSide: 300 });
    const grey = await sharp(Buffer.from(data, 'base64')).greyscale().raw().toBuffer();
    expect(Math.max(...grey.subarray(0, 135 * 144))).toBe(0);
    expect(Math.min(...grey.subarray(135 * 160))).toBeGreaterThan(120);
  });

  it('gives the same bytes whatever lies under a mask', async () => {
    const mask = fc
      .tuple(fc.nat(260), fc.nat(590), fc.nat(200), fc.nat(400))
      .map(([left, top, width, height]) => ({ left, top, right: left + width + 1, bottom: top + height + 1 }));
    const side = fc.integer({ min: 16, max: 700 });
    const property = fc.asyncProperty(mask, side, fc.boolean(), async (rect, maxSide, asPng) => {
      const framed = async (fill: string) => {
        const svg = pictureWith(rect, fill);
        return framePicture(asPng ? await sharp(svg).png().toBuffer() : svg, { ...SIZE, masks: [rect], maxSide });
      };
      expect(await framed('white')).toEqual(await framed('black'));
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it('reads a picture in shades of grey', async () => {
    const grey = await sharp(plain).toColourspace('b-w').png().toBuffer();
    expect(await framePicture(grey, { ...SIZE, masks: [patch], maxSide: 300 })).toMatchObject({ height: 300 });
  });

  it('refuses to mask a picture that was taken after the screen turned', async () => {
    const turned = { width: 600, height: 270, masks: [patch], maxSide: 300 };
    await expect(framePicture(plain, turned)).rejects.toMatchObject({ code: 'device_error' });
  });

  it('refuses what is not a whole image', async () => {
    const png = await sharp(plain).png().toBuffer();
    for (const bytes of [Buffer.alloc(0), Buffer.from('warning'), png.subarray(0, png.length / 2)]) {
      const framing = framePicture(bytes, { ...SIZE, masks: [], maxSide: 300 });
      await expect(framing).rejects.toMatchObject({ code: 'device_error' });
    }
  });
});

describe('the mock’s screenshot', () => {
  const home = screenOf(initialState(), 0);
  const render = async (screen = home) =>
    (await framePicture(drawScreen(screen), { ...screen, masks: [], maxSide: 400 })).data;

  function showing(node: Partial<UiNode>) {
    const bounds = { left: 0, top: 0, right: 1080, bottom: 400 };
    const root = { className: 'android.widget.TextView', package: 'a.b', bounds, children: [], ...node };
    return { ...home, windows: [{ kind: 'app' as const, package: 'a.b', bounds, root }] };
  }

  it('is the same for the same screen, and differs with it', async () => {
    const notes = screenOf(apply(initialState(), { type: 'tap', at: { x: 100, y: 300 } }, 0).state, 0);
    expect(await render()).toBe(await render());
    expect(await render(notes)).not.toBe(await render());
    expect(await render(showing({ text: 'Count: 1' }))).not.toBe(await render(showing({ text: 'Count: 2' })));
  });

  it('draws any text as text', async () => {
    const markup = '</text><image href="x"/>&amp;';
    expect(drawScreen(showing({ text: markup })).toString()).not.toContain('<image');
    for (const text of [markup, 'a\0\x1b\ud800\uffff', '👩‍🚀❤️ שלום', ']]>', 'x'.repeat(20_000)]) {
      expect(await render(showing({ text }))).not.toBe(await render(showing({})));
    }
  });

  it('draws a password as bullets', () => {
    expect(drawScreen(showing({ password: true, filled: true })).toString()).toContain('•••');
  });
});
