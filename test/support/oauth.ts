/** Registers a client and begins its authorization. Returns the signed request that the consent routes take. */
export async function beginAuthorization(url: string): Promise<string> {
  const redirect_uri = 'https://client.example/callback';
  const registered = await fetch(`${url}/oauth/register`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ redirect_uris: [redirect_uri] }),
  });
  const { client_id } = (await registered.json()) as { client_id: string };
  const challenge = { code_challenge: 'c'.repeat(43), code_challenge_method: 'S256' };
  const query = new URLSearchParams({ response_type: 'code', client_id, redirect_uri, ...challenge });
  const { headers } = await fetch(`${url}/oauth/authorize?${query}`, { redirect: 'manual' });
  return headers.get('location')?.split('#/consent/')[1] as string;
}
