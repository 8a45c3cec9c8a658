import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Queryable } from '../store/database.js';
import { readGauges } from '../store/gauges.js';

const PREFIX = 'phone_fabric_';

/** Prometheus metrics. Labels come from fixed sets, never from a caller. */
export class Metrics {
  readonly registry = new Registry();
  private readonly requests: Counter;
  private readonly duration: Histogram;
  private scraped = false;

  constructor(
    private readonly db: Queryable,
    private readonly callsInFlight: () => number,
  ) {
    const registers = [this.registry];
    const labelNames = ['route', 'status', 'error'];
    this.requests = new Counter({
      name: `${PREFIX}requests_total`,
      help: 'Calls answered by this API',
      labelNames,
      registers,
    });
    this.duration = new Histogram({
      name: `${PREFIX}request_duration_seconds`,
      help: 'Time to answer a call',
      labelNames: ['route'],
      buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120],
      registers,
    });
  }

  observe(route: string, status: number, error: string | undefined, ms: number): void {
    this.requests.inc({ route, status, error: error ?? '' });
    this.duration.observe({ route }, ms / 1000);
  }

  async render(): Promise<string> {
    // Node's own metrics sample the event loop all the time, so they wait until someone wants them.
    if (!this.scraped) collectDefaultMetrics({ register: this.registry });
    this.scraped = true;
    const fabric = new Registry();
    const gauge = (name: string, help: string, labelNames: string[] = []) =>
      new Gauge({ name: PREFIX + name, help, labelNames, registers: [fabric] });
    const state = await readGauges(this.db);
    gauge('active_sessions', 'Sessions that hold a phone').set(state.active_sessions);
    gauge('workers', 'Workers that reported in the last five seconds').set(state.workers);
    gauge('untold_workflows', 'Ended sessions whose workflows have not been signalled yet').set(state.untold_workflows);
    gauge('paused', '1 while starts are refused').set(Number(state.paused));
    gauge('calls_in_flight', "This API's calls that are with Temporal or waiting for it").set(this.callsInFlight());
    const devices = gauge('devices', 'Enrolled phones', ['status']);
    for (const status of ['free', 'kept', 'leased', 'cleaning', 'offline', 'quarantined'])
      devices.set({ status }, state.devices[status] ?? 0);
    return Registry.merge([fabric, this.registry]).metrics();
  }
}
