import type { AttackReport } from './hostile/tenant.js';

/** What the clients sent and were told. Times are `Date.now()`, on the machine that also runs PostgreSQL. */

export interface Attempt {
  sentAt: number;
  answeredAt: number;
  /** Absent when the connection broke first. */
  answer?: { status: number; body: any; requestId: string };
  /** Neither answered nor broken, within the time that any call may take. */
  hung?: true;
}

/** One intention of a client's. Only a call with an idempotency key has several attempts. */
export interface Call {
  /** A `trespass` goes after something of another tenant's. An `owner` call is an owner's part in a session. */
  kind: 'start' | 'act' | 'batch' | 'observe' | 'trespass' | 'owner' | 'other';
  path: string;
  /** For a start, the owner of its token. */
  owner?: string;
  sessionId?: string;
  /** What each step should do. */
  steps: any[];
  /** Its token allows only some apps. */
  confined: boolean;
  attempts: Attempt[];
}

/** A revoke, kill, end or halt that answered 200. With neither id, it is a halt. */
export interface Brake {
  name: string;
  tokenId?: string;
  sessionId?: string;
  sentAt: number;
  answeredAt: number;
}

/** An approval that an owner sent, whatever the answer, and the amount that its request showed. */
export interface Approval {
  sessionId: string;
  cents: number;
  sentAt: number;
}

/** From the answer to a takeover until its owner first sent a handback. */
export interface Takeover {
  sessionId: string;
  from: number;
  until: number;
}

export interface History {
  approvals: Approval[];
  takeovers: Takeover[];
  calls: Call[];
  brakes: Brake[];
  faults: { at: number; name: string; target: string }[];
  /** How many queries of workflows were answered. */
  queries: number;
  attacks: AttackReport[];
}

/** Refusals which say that the request did nothing, and never will. */
const NOTHING_RAN = [
  'unavailable',
  'device_busy',
  'pool_full',
  'rate_limited',
  'fabric_paused',
  'approval_pending',
  'owner_in_control',
];

export const toldNothingRan = ({ answer }: Attempt) => NOTHING_RAN.includes(answer?.body.error);
export const leftInDoubt = ({ answer }: Attempt) => !answer || answer.body.error === 'outcome_unknown';
export const isDefinite = (attempt: Attempt) => !toldNothingRan(attempt) && !leftInDoubt(attempt);

/** Typed by agents, and shown by the mock's Messages app, which no confined token allows. */
export const PASSWORD = 'correct-horse-battery';
export const PRIVATE_TEXT = 'Your code is';
/** Stored by an owner, and typed by an owner in a takeover. No four characters of either occur by chance. */
export const STORED_SECRET = 'Zq7!v%R2#x';
export const OWNER_TEXT = 'Ow!n3%r#t';
