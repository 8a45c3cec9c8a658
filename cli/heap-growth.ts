import { setFlagsFromString } from 'node:v8';

/**
 * V8 would collect a small heap in full after each 8 MB of growth, which stalls one call in a hundred. After this it
 * waits until the heap has doubled.
 */
export function letHeapDouble(): void {
  setFlagsFromString('--heap-growing-percent=100');
}
