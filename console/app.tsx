import { useEffect, useMemo, useState } from 'preact/hooks';
import { Suspended } from './fabric.js';
import { connect, explain, isSignedOut, isSuspended } from './lib/api.js';
import { useJwt } from './lib/credential.js';
import { useLive } from './lib/live.js';
import { SignIn } from './pages/sign-in.js';
import { Shell } from './shell.js';
import { Loaded } from './ui/loaded.js';

export function App() {
  const [jwt, setJwt] = useJwt();
  const [refusal, setRefusal] = useState<string>();
  const signOut = (reason?: string) => {
    setRefusal(reason);
    setJwt(null);
  };
  return jwt ? <SignedIn key={jwt} jwt={jwt} signOut={signOut} /> : <SignIn refusal={refusal} signIn={setJwt} />;
}

function SignedIn({ jwt, signOut }: { jwt: string; signOut(reason?: string): void }) {
  const api = useMemo(() => connect(jwt), [jwt]);
  const caller = useLive('me', 2000, () => api.me());

  useEffect(() => {
    if (isSignedOut(caller.error)) signOut(explain(caller.error));
  }, [caller, signOut]);

  if (caller.data) return <Shell api={api} me={caller.data} problem={caller.error} signOut={() => signOut()} />;
  return (
    <main class="gate">
      {isSuspended(caller.error) ? <Suspended /> : <Loaded live={caller}>{() => null}</Loaded>}
      <button type="button" class="quiet" onClick={() => signOut()}>
        Sign out
      </button>
    </main>
  );
}
