import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { RequestedCaveats } from '../../core/caveats.js';
import type { Database } from '../../store/database.js';
import { SESSION_WORKFLOW } from '../../workflows/messages.js';
import { driveCalls, times, until } from '../measure.js';
import { COUNTER_APP, Counter } from './counter.js';
import type { Credentials, Http } from './http.js';
import type { Env, Program } from './program.js';

export const GALLERY_APP = 'com.example.gallery';
export const OWNER = 'owner';
export const WARM_UP_SESSIONS = 8;

const LIFETIME_SECONDS = 6 * 3600;
const STARTS_AT_ONCE = 16;
const CLOSING_TIMEOUT_MS = 30 * 60_000;
const LISTING_TIMEOUT_MS = 5 * 60_000;

export type Holder = Required<Credentials> & { tokenId: string; subject: string };

interface Parts {
  api: Program;
  worker: Program;
  http: Http;
  db: Database;
  temporal: Client;
  /** What a command needs to join it. */
  env: Env;
  admin: Credentials;
}

/** A running `api` and `worker`, on a database and a namespace of their own. */
export class Fabric {
  readonly api: Program;
  readonly worker: Program;
  readonly http: Http;
  readonly db: Database;
  readonly temporal: Client;
  readonly env: Env;
  readonly admin: Credentials;
  /** Every session that `open` has opened since the last `clear`. */
  private counters: Counter[] = [];
  private owner?: Promise<Credentials>;
  private agents = 0;

  constructor(parts: Parts) {
    this.api = parts.api;
    this.worker = parts.worker;
    this.http = parts.http;
    this.db = parts.db;
    this.temporal = parts.temporal;
    this.env = parts.env;
    this.admin = parts.admin;
  }

  signIn(subject: string): Promise<Credentials> {
    return this.http.call(this.admin, 'issueJwt', subject);
  }

  /** The principal who mints every root token. */
  signInOwner(): Promise<Credentials> {
    const permissions = ['phone.use', 'phone.persist', 'authz.delegate'];
    this.owner ??= this.http.call(this.admin, 'putPrincipal', OWNER, { permissions }).then(() => this.signIn(OWNER));
    return this.owner;
  }

  /** A token for a new agent: a root with an allowlist and every limit set, or else a child of `parent`. */
  async grant(parent?: Holder, caveats: Partial<RequestedCaveats> = {}): Promise<Holder> {
    const subject = `agent-${++this.agents}`;
    const { id, token, jwt } = parent
      ? await this.http.call(parent, 'attenuate', '', { subject })
      : await this.http.call(await this.signInOwner(), 'mint', '', {
          subject,
          permissions: ['phone.use', 'phone.persist'],
          caveats: {
            phone_allowed_apps: [COUNTER_APP, GALLERY_APP],
            phone_max_actions: 1_000_000,
            phone_ttl_seconds: LIFETIME_SECONDS,
            ...caveats,
          },
          budget: 1_000_000_000,
          max_uses: 1_000_000_000,
        });
    return { jwt: jwt as string, token, tokenId: id, subject };
  }

  grantMany(count: number, parent?: Holder): Promise<Holder[]> {
    return pLimit(STARTS_AT_ONCE).map(
      times(count, () => parent),
      (above) => this.grant(above),
    );
  }

  async open(holder?: Holder): Promise<Counter> {
    const counter = await Counter.open(this.http, holder ?? (await this.grant()));
    this.counters.push(counter);
    return counter;
  }

  openFor(holders: Holder[]): Promise<Counter[]> {
    return pLimit(STARTS_AT_ONCE).map(holders, (holder) => this.open(holder));
  }

  /** Each on a token of its own. */
  async openMany(count: number, parent?: Holder): Promise<Counter[]> {
    return this.openFor(await this.grantMany(count, parent));
  }

  async warmUp(calls: number): Promise<void> {
    const counters = await this.openMany(Math.min(WARM_UP_SESSIONS, calls));
    const lanes = counters.map((counter, at) => (at % 4 ? counter : { call: () => counter.tapAndLook() }));
    await driveCalls(lanes, calls);
    await this.checkCounts();
    await this.clear();
  }

  /** Checks that the phone of each session shows the taps that were sent to it. */
  async checkCounts(): Promise<void> {
    await pLimit(STARTS_AT_ONCE).map(this.counters, (counter) => counter.look());
  }

  /** For sessions that are about to be flooded or stopped, which check themselves in other ways. */
  forgetCounts(): void {
    this.counters = [];
  }

  /** Ends every session, and waits until the fabric has nothing left to do. */
  async clear(): Promise<void> {
    this.forgetCounts();
    await this.http.call(this.admin, 'halt');
    await Promise.all([this.phonesFree(), this.workflowsClosed()]);
  }

  phonesFree(): Promise<void> {
    const busy = `SELECT FROM devices WHERE state <> 'free' LIMIT 1`;
    return until('free phones', CLOSING_TIMEOUT_MS, async () => (await this.db.query(busy)).length === 0);
  }

  workflowsClosed(): Promise<void> {
    return until('closed workflows', CLOSING_TIMEOUT_MS, async () => (await this.runningWorkflows()) === 0);
  }

  /** Temporal's list lags, and would otherwise show none running too early. */
  workflowsListed(count: number): Promise<void> {
    return until('listed workflows', LISTING_TIMEOUT_MS, async () => (await this.runningWorkflows()) >= count);
  }

  private async runningWorkflows(): Promise<number> {
    const query = `WorkflowType = '${SESSION_WORKFLOW}' AND ExecutionStatus = 'Running'`;
    return (await this.temporal.workflow.count(query)).count;
  }
}
