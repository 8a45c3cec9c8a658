import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common/time';
import { ensureAdmin } from '../../api/admin-jwt.js';
import { newSecret } from '../../cli/stack/dev-settings.js';
import { type Servers, startServers } from '../../cli/stack/servers.js';
import { readSettings } from '../../core/settings.js';
import { Teardown } from '../../core/teardown.js';
import { Database } from '../../store/database.js';
import { migrate } from '../../store/migrate.js';
import { SEARCH_ATTRIBUTES } from '../../workflows/messages.js';
import { Baselines } from '../baseline/lanes.js';
import { driveCalls } from '../measure.js';
import type { Sizes } from '../sizes.js';
import { makeGallery } from './dumps.js';
import { Fabric, WARM_UP_SESSIONS } from './fabric.js';
import { Http } from './http.js';
import { CLI, type Env, Program } from './program.js';
import { COLLECTABLE } from './usage.js';

const BASELINE_WORKER = fileURLToPath(new URL('../baseline/worker.ts', import.meta.url));
const DAY_SECONDS = 86_400;
const KEYWORD_TYPE = 2;

interface LabOptions {
  sizes: Sizes;
  profileDir?: string;
  signal: AbortSignal;
}

/** One PostgreSQL and one Temporal, and every process that the scenarios run on them. */
export class Lab {
  readonly folder = mkdtempSync(join(tmpdir(), 'phone-fabric-bench-'));
  private readonly lasting = new Teardown();
  /** What the present scenario has started for itself. */
  private passing = new Teardown();
  private readonly started: Promise<{ servers: Servers; connection: Connection; db: Database }>;
  private shared?: Promise<Fabric>;
  private sharedBaselines?: Promise<Baselines>;
  private programs = 0;

  constructor(private readonly options: LabOptions) {
    this.lasting.add(() => rmSync(this.folder, { recursive: true, force: true }));
    const starting = startServers({
      dataDir: join(this.folder, 'servers'),
      say: console.error,
      signal: options.signal,
    });
    this.lasting.add(async () => (await starting).close());
    this.started = starting.then((servers) => ({
      servers,
      connection: Connection.lazy({ address: servers.temporalAddress }),
      db: this.connect(servers.databaseUrl, this.lasting),
    }));
  }

  async serverVersions() {
    const { connection, db } = await this.started;
    const postgres = await db.one<Record<string, string>>(
      `SELECT current_setting('server_version') AS postgresql,
         format('fsync %s, synchronous_commit %s', current_setting('fsync'), current_setting('synchronous_commit')) AS durability`,
    );
    const { serverVersion } = await connection.workflowService.getSystemInfo({});
    return { ...postgres, temporal: `${serverVersion}, the development server on SQLite` };
  }

  async serverPids() {
    const { temporal, postgres } = (await this.started).servers;
    return { Temporal: temporal.pid as number, PostgreSQL: postgres.pid as number };
  }

  /** Runs Node. The process ends with the scenario at the latest. */
  spawn(name: string, args: string[], env: Env = {}, teardown = this.passing): Program {
    this.options.signal.throwIfAborted();
    // A data folder of its own keeps `dev` from announcing itself to the user's commands.
    const isolated = { PHONE_FABRIC_DATA_DIR: join(this.folder, 'dev'), ...env };
    const program = new Program(name, args, isolated, join(this.folder, `${++this.programs}.log`));
    teardown.add(() => program.stop());
    return program;
  }

  /** The warm fabric that most scenarios share. */
  fabric(): Promise<Fabric> {
    const { floodSessions, busySessions, callsATurn, warmUpCalls } = this.options.sizes;
    const phones = Math.max(floodSessions, busySessions, callsATurn, WARM_UP_SESSIONS);
    this.shared ??= this.startFabric('shared', phones, this.lasting).then(async (fabric) => {
      await fabric.warmUp(warmUpCalls);
      return fabric;
    });
    return this.shared;
  }

  baselines(): Promise<Baselines> {
    this.sharedBaselines ??= this.startBaselines();
    return this.sharedBaselines;
  }

  /** Two new fabrics, equally warm, that last for one scenario: a plain one, and one for the scenario to burden. */
  async twins(name: string, phones = 0): Promise<{ plain: Fabric; burdened: Fabric }> {
    const [plain, burdened] = await Promise.all([
      this.startFabric(`${name}-plain`, WARM_UP_SESSIONS),
      this.startFabric(name, Math.max(phones, WARM_UP_SESSIONS)),
    ]);
    await Promise.all([plain, burdened].map((fabric) => fabric.warmUp(this.options.sizes.twinWarmUpCalls)));
    return { plain, burdened };
  }

  /** The built `api` and `worker`, with default settings but for those given. */
  async startFabric(name: string, phones: number, teardown = this.passing, settings: Env = {}): Promise<Fabric> {
    const [databaseUrl, temporal] = await Promise.all([this.createDatabase(name), this.createNamespace(name)]);
    const env = {
      DATABASE_URL: databaseUrl,
      TEMPORAL_ADDRESS: (await this.started).servers.temporalAddress,
      TEMPORAL_NAMESPACE: name,
      PHONE_FABRIC_SECRET: newSecret(),
      PHONE_FABRIC_ENABLED: 'true',
      PHONE_MOCK_DEVICES: String(phones),
      PHONE_MOCK_SCREENS: makeGallery(join(this.folder, `${name}-gallery`)),
      PORT: '0',
      ...settings,
    };
    await migrate(databaseUrl);
    const admin = { jwt: await ensureAdmin(readSettings(env), { ttlSeconds: DAY_SECONDS }) };
    const { profileDir } = this.options;
    const serve = (role: string) => {
      const profiling = profileDir ? ['--cpu-prof', `--cpu-prof-dir=${join(profileDir, `${name}-${role}`)}`] : [];
      return this.spawn(role, [...COLLECTABLE, ...profiling, CLI, role], env, teardown);
    };
    const [worker, api] = [serve('worker'), serve('api')];
    const [ready] = await Promise.all([api.printed(/^.*"api ready".*\n/m), worker.printed(/"worker ready"/)]);
    const http = new Http(JSON.parse(ready).url);
    teardown.add(() => http.close());
    return new Fabric({ api, worker, http, db: this.connect(databaseUrl, teardown), temporal, env, admin });
  }

  /** Checks what a scenario did to the shared fabric's phones, and leaves the machine idle for the next. */
  async tidy(): Promise<void> {
    await this.passing.run();
    this.options.signal.throwIfAborted();
    this.passing = new Teardown();
    const fabric = await this.shared;
    await fabric?.checkCounts().finally(() => fabric.clear());
  }

  async close(): Promise<void> {
    await this.passing.run();
    await this.lasting.run();
  }

  private async startBaselines(): Promise<Baselines> {
    const { servers, connection } = await this.started;
    const env = { DATABASE_URL: await this.createDatabase('baseline'), TEMPORAL_ADDRESS: servers.temporalAddress };
    const worker = this.spawn('The baseline worker', ['--import', 'tsx', BASELINE_WORKER], env, this.lasting);
    await worker.printed(/worker ready/);
    const baselines = new Baselines(worker, new Client({ connection }));
    const { warmUpCalls } = this.options.sizes;
    const lanes = Math.min(WARM_UP_SESSIONS, warmUpCalls);
    await driveCalls(baselines.lanes('floor', lanes), warmUpCalls);
    // Each of its calls runs three activities.
    await driveCalls(baselines.lanes('textbook', lanes), warmUpCalls / 3);
    return baselines;
  }

  private connect(url: string, teardown: Teardown): Database {
    const db = new Database(url, { connections: 2, queryTimeoutMs: 0 });
    teardown.add(() => db.close());
    return db;
  }

  private async createDatabase(name: string): Promise<string> {
    const { servers, db } = await this.started;
    await db.query(`CREATE DATABASE "${name}"`);
    return new URL(name, servers.databaseUrl).href;
  }

  private async createNamespace(namespace: string): Promise<Client> {
    const { connection } = await this.started;
    await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1d') });
    const keywords = Object.values(SEARCH_ATTRIBUTES).map(({ name }) => [name, KEYWORD_TYPE]);
    await connection.operatorService.addSearchAttributes({ namespace, searchAttributes: Object.fromEntries(keywords) });
    return new Client({ connection, namespace });
  }
}
