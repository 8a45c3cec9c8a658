import { once } from 'node:events';
import { withDevFabric } from '../stack/dev-fabric.js';
import { tellStory } from './story.js';

export async function demo(): Promise<void> {
  console.log('Starting a throwaway fabric: PostgreSQL, Temporal, the API, a worker and a mock phone.');
  let finished = false;
  await withDevFabric({ throwaway: true, port: 0, devices: 1, env: { PHONE_LOG_LEVEL: 'error' } }, (fabric, signal) =>
    Promise.race([
      once(signal, 'abort'),
      tellStory(fabric.url, fabric.adminJwt).then(() => {
        finished = !signal.aborted;
      }),
    ]),
  );
  if (!finished) throw new Error('The demo was interrupted.');
  console.log('\nThat fabric is gone now. `phone-fabric dev` (or `npm start`) keeps one running, with a console.');
}
