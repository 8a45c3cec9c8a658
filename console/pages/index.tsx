import type { Address } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { RequestPage } from '../requests/detail.js';
import { RequestsPage } from '../requests/list.js';
import { SessionPage } from '../sessions/detail.js';
import { SessionsPage } from '../sessions/list.js';
import { TakeoverPage } from '../takeover/page.js';
import { TokensPage } from '../tokens/tree.js';
import { AuthorityPage } from './authority.js';
import { ConsentPage } from './consent.js';
import { OwnersPage } from './owners.js';
import { KeptPhonesPage, PoolPage } from './phones.js';
import { SecretsPage } from './secrets.js';

/** The page that an address names. */
export function Page({ address: { page, id, query } }: { address: Address }) {
  const { isAdmin } = useConsole();
  if (page === 'requests') return id ? <RequestPage key={id} id={id} /> : <RequestsPage query={query} />;
  if (page === 'takeover' && id) return <TakeoverPage key={id} id={id} />;
  if (page === 'tokens') return <TokensPage id={id} query={query} />;
  if (page === 'consent' && id) return <ConsentPage key={id} request={id} />;
  if (page === 'secrets') return <SecretsPage />;
  if (page === 'phones') return isAdmin ? <PoolPage query={query} /> : <KeptPhonesPage />;
  if (page === 'authority') return <AuthorityPage query={query} />;
  if (page === 'owners' && isAdmin) return <OwnersPage query={query} />;
  return id ? <SessionPage key={id} id={id} query={query} /> : <SessionsPage query={query} />;
}
