// Preloaded into a measured process. On SIGUSR2 each of its threads collects its garbage, the workflows' thread included,
// and prints how much of its heap is still in use.
import { writeSync } from 'node:fs';
import { BroadcastChannel, isMainThread, threadId } from 'node:worker_threads';

function collect() {
  globalThis.gc();
  writeSync(1, `live heap of thread ${threadId}: ${process.memoryUsage().heapUsed}\n`);
}

const channel = new BroadcastChannel('collect garbage');
channel.onmessage = collect;
channel.unref();

if (isMainThread) {
  process.on('SIGUSR2', () => {
    channel.postMessage('now');
    collect();
  });
}
