/** Reads the JWT and the capability token from a request's headers. */
export function credentialsOf(request: { get(header: string): string | undefined }) {
  const jwt = /^Bearer\s+(\S+)$/i.exec(request.get('authorization') ?? '')?.[1];
  return { jwt, token: request.get('x-capability-token') };
}
