import type { z } from 'zod';
import { type OutputOf, ROUTES, type RouteName } from '../core/api/routes.js';
import type { LinkCall } from './http.js';

export interface CallOptions {
  /** Stops waiting. A step that was already admitted still happens. */
  signal?: AbortSignal;
  /** For start, act and batch. Default: a new key for each call. */
  idempotencyKey?: string;
  /** Retries until this is aborted, in place of the usual five seconds and `retries`. The last attempt is still awaited. */
  retryUntil?: AbortSignal;
}

export type RequestOf<Name extends RouteName> = z.input<(typeof ROUTES)[Name]['input']>;

type InputArguments<Name extends RouteName> =
  Record<string, never> extends RequestOf<Name>
    ? [input?: RequestOf<Name>, options?: CallOptions]
    : [input: RequestOf<Name>, options?: CallOptions];

/** The id comes first where the route's path has one. */
export type ArgumentsOf<Name extends RouteName> = (typeof ROUTES)[Name]['path'] extends `${string}{id}${string}`
  ? [id: string, ...InputArguments<Name>]
  : InputArguments<Name>;

export type PagedRoute = { [Name in RouteName]: 'next_cursor' extends keyof OutputOf<Name> ? Name : never }[RouteName];
export type ItemOf<Name extends PagedRoute> = Extract<OutputOf<Name>[keyof OutputOf<Name>], unknown[]>[number];

export function callOf(route: RouteName, args: unknown[]): LinkCall {
  const [id, input, options] = ROUTES[route].path.includes('{id}') ? args : [undefined, ...args];
  return { ...(options as CallOptions | undefined), route, id: id as string | undefined, input: input ?? {} };
}

/** PhoneFabric writes these itself: one returns a Phone, and two are streams. */
const SPECIAL = ['start', 'upload', 'events'] as const;

type Methods = {
  [Name in Exclude<RouteName, (typeof SPECIAL)[number]>]: (...args: ArgumentsOf<Name>) => Promise<OutputOf<Name>>;
};

type Send = (call: LinkCall) => Promise<unknown>;

/** A base class with a method for each route. */
export const RouteMethods = class {
  constructor(send: Send) {
    for (const name of Object.keys(ROUTES) as RouteName[]) {
      if (SPECIAL.some((special) => special === name)) continue;
      Object.defineProperty(this, name, { value: (...args: unknown[]) => send(callOf(name, args)) });
    }
  }
} as new (
  send: Send,
) => Methods;
