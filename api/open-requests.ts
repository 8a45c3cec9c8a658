import type { Request, Response } from 'express';
import type { Connections } from './connections.js';
import { readJson } from './http.js';
import type { Pacer, Tenant } from './pacing.js';
import { Quota } from './quota.js';

const MB = 1024 * 1024;
// A body up to this size takes no time worth counting, so an ordinary step or brake is never delayed for it.
const SMALL_BODY_BYTES = 16 * 1024;

/** Counts the request against a tenant, and only then reads its JSON body into `req.body`, if it should have one. */
type Admit = (tenant: Tenant, body?: 'json') => Promise<void>;

/** Bounds the requests that each tenant has open in this process, and the bytes of their bodies. */
export class OpenRequests {
  private readonly requests = new Quota({
    perTenant: 2048,
    total: 8192,
    assured: 16,
    refusal: 'Too many requests are open at once, and this one did not run. Wait for their answers.',
  });
  private readonly bodyBytes = new Quota({
    perTenant: 8 * MB,
    total: 32 * MB,
    assured: 64 * 1024,
    refusal:
      'The bodies of the open requests are too large together, and this one did not run. Wait for their answers.',
  });

  constructor(
    private readonly connections: Connections,
    private readonly pacer: Pacer,
  ) {}

  /**
   * `handle` calls `admit` once it knows who is calling. What the request holds is counted until `handle` has returned
   * and the answer has gone, because a client that hangs up leaves its call and its body waiting in a queue.
   */
  async serve(req: Request, res: Response, handle: (admit: Admit) => Promise<void>): Promise<void> {
    let holder: Tenant | undefined;
    let heldBytes = 0;
    const admit: Admit = async (tenant, body) => {
      res.locals.tenant = tenant;
      this.requests.take(tenant, 1);
      holder = tenant;
      this.connections.claim(res, tenant);
      if (!body) return;
      const bytes = await readJson(req, res, (more) => {
        this.bodyBytes.take(tenant, more);
        heldBytes += more;
      });
      if (bytes > SMALL_BODY_BYTES) await this.pacer.received(tenant, bytes);
    };
    const giveBack = () => {
      if (!holder) return;
      this.requests.giveBack(holder, 1);
      this.bodyBytes.giveBack(holder, heldBytes);
    };
    try {
      await handle(admit);
    } finally {
      if (res.closed) giveBack();
      else res.once('close', giveBack);
    }
  }
}
