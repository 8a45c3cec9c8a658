import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Observation } from '../../core/api/resources.js';

export type Screenshot = NonNullable<Observation['screenshot']>;

/** A screenshot, painted on a canvas so that it has no address and enters no cache. */
export function Picture({ of }: { of: Screenshot }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    let current = true;
    const bytes = Uint8Array.from(atob(of.data), (byte) => byte.charCodeAt(0));
    void createImageBitmap(new Blob([bytes])).then((image) => {
      if (current && canvas.current) {
        Object.assign(canvas.current, { width: image.width, height: image.height });
        canvas.current.getContext('2d')?.drawImage(image, 0, 0);
      }
      image.close();
    });
    return () => {
      current = false;
    };
  }, [of.data]);
  return <canvas ref={canvas} role="img" aria-label="A picture of the phone’s screen" />;
}
