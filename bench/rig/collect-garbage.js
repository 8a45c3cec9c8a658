// Preloaded into a measured process. On SIGUSR2 each of its threads collects its garbage, the workflows' thread included.
import { BroadcastChannel, isMainThread } from 'node:worker_threads';

const channel = new BroadcastChannel('collect garbage');
channel.onmessage = () => globalThis.gc();
channel.unref();

if (isMainThread) {
  process.on('SIGUSR2', () => {
    channel.postMessage('now');
    globalThis.gc();
  });
}
