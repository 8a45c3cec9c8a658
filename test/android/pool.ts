import { expect } from 'vitest';
import { admin } from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import type { Fabric } from '../support/fabric.js';
import type { SimulatedPhone } from './simulator/index.js';

/** One phone's line in the pool. */
export function watch(fabric: Fabric, id: string) {
  const entry = async () => (await admin(fabric, 'GET', '/phone/pool')).body.devices.find((it) => it.id === id);
  const becomes = (status: string) =>
    eventually(async () => {
      const device = await entry();
      expect(device, device.reason).toMatchObject({ status });
      return device;
    }, 40_000);
  return { id, entry, becomes };
}

/** Enrols a simulated phone over HTTP. */
export async function enrol(fabric: Fabric, sim: SimulatedPhone, how: object = { wipe_between_leases: true }) {
  const { status, body } = await admin(fabric, 'POST', '/phone/devices', { serial: sim.serial, ...how });
  expect(status, JSON.stringify(body)).toBe(201);
  return { sim, ...watch(fabric, body.id) };
}

export type Enrolled = Awaited<ReturnType<typeof enrol>>;
