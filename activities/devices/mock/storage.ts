import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { FabricError, outcomeUnknown } from '../../../core/errors.js';
import { DatabaseUnavailable, type Queryable } from '../../../store/database.js';
import { loadMockPhone, saveMockPhone } from '../../../store/mock-phones.js';
import { deadlineMissed, type Fence } from '../phone.js';
import { type Effect, initialState, type MockState } from './machine.js';

const CACHE_CHARS = 32 * 1024 * 1024;
const MAX_WRITE_ATTEMPTS = 50;

interface Copy {
  /** Null for a phone with no row. */
  revision: string | null;
  state: MockState;
}

const FACTORY_FRESH: Copy = { revision: null, state: initialState() };

const refused = (cause: string) => new FabricError('device_error', `The phone refused: ${cause}. Nothing happened.`);

function whenUnavailable(failure: (cause: string) => FabricError) {
  return (error: unknown): never => {
    throw error instanceof DatabaseUnavailable ? failure('The mock phone cannot reach its database.') : error;
  };
}

/** Mock phones' states in PostgreSQL. The cache saves work, but every read and write checks it against the row. */
export class MockStorage {
  private readonly cache = new LRUCache<string, Copy>({ maxSize: CACHE_CHARS });

  constructor(
    private readonly db: Queryable,
    private readonly journal: boolean,
  ) {}

  async read(deviceId: string): Promise<MockState> {
    return (await this.load(deviceId)).state;
  }

  /** Applies `effect` exactly once if the fence holds. It is called again whenever it saw an old state. */
  async change<Result extends Effect>(
    deviceId: string,
    type: string,
    fence: Fence,
    effect: (state: MockState) => Result,
  ): Promise<Result> {
    let copy = this.cache.get(deviceId) ?? FACTORY_FRESH;
    for (let attempt = 0; attempt < MAX_WRITE_ATTEMPTS; attempt++) {
      let result: Result | undefined;
      try {
        result = effect(copy.state);
      } catch (error) {
        // The first copy may be out of date, and so may its reason to refuse.
        if (attempt > 0) throw error;
      }
      if (result && (await this.save(deviceId, copy, type, fence, result))) return result;
      const latest = await this.load(deviceId);
      if (fence.epoch < latest.epoch || (fence.epoch === latest.epoch && fence.seq < latest.seq)) {
        throw refused('a later step or lease has used it');
      }
      copy = latest;
    }
    throw refused('too many others are using it at once');
  }

  private async load(deviceId: string): Promise<Copy & { epoch: number; seq: number }> {
    const cached = this.cache.get(deviceId) ?? FACTORY_FRESH;
    const row = await loadMockPhone(this.db, deviceId, cached.revision).catch(
      whenUnavailable((cause) => new FabricError('device_offline', `${cause} Nothing happened: try again shortly.`)),
    );
    if (!row) return { ...FACTORY_FRESH, epoch: 0, seq: 0 };
    if (row.state === null) return { ...row, state: cached.state };
    const copy = { revision: row.revision, state: JSON.parse(row.state) };
    this.cache.set(deviceId, copy, { size: row.state.length });
    return { ...row, ...copy };
  }

  private async save(deviceId: string, from: Copy, type: string, fence: Fence, effect: Effect): Promise<boolean> {
    const [revision, state] = [randomUUID(), JSON.stringify(effect.state)];
    const journal = this.journal ? { type, label: effect.label } : undefined;
    const write = { deviceId, from: from.revision, revision, state, fence, journal };
    const outcome = await saveMockPhone(this.db, write).catch(whenUnavailable(outcomeUnknown));
    if (outcome === 'late') throw deadlineMissed();
    if (outcome === 'saved') this.cache.set(deviceId, { revision, state: effect.state }, { size: state.length });
    return outcome === 'saved';
  }
}
