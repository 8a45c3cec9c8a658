import { FabricError } from '../core/errors.js';
import type { Tenant } from './pacing.js';

interface QuotaLimits {
  perTenant: number;
  total: number;
  /** What a tenant may hold even when the total is reached, so that others can never lock it out. */
  assured: number;
  /** The error's message. */
  refusal: string;
}

/** Counts something that tenants hold in this process, such as open requests or bytes of memory. */
export class Quota {
  private readonly held = new Map<Tenant, number>();
  private total = 0;

  constructor(private readonly limits: QuotaLimits) {}

  /** Throws if the tenant may not have this much more. */
  take(tenant: Tenant, amount: number): void {
    const { perTenant, total, assured, refusal } = this.limits;
    const wanted = (this.held.get(tenant) ?? 0) + amount;
    if (wanted > perTenant || (wanted > assured && this.total + amount > total))
      throw new FabricError('rate_limited', refusal);
    this.held.set(tenant, wanted);
    this.total += amount;
  }

  giveBack(tenant: Tenant, amount: number): void {
    const left = (this.held.get(tenant) ?? 0) - amount;
    if (left > 0) this.held.set(tenant, left);
    else this.held.delete(tenant);
    this.total -= amount;
  }
}
