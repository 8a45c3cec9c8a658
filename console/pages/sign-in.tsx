import { jwtIn } from '../lib/credential.js';
import { Brand } from '../ui/brand.js';
import { useSubmit } from '../ui/dialog.js';
import { Problem } from '../ui/loaded.js';

export function SignIn({ refusal, signIn }: { refusal: string | undefined; signIn(jwt: string): void }) {
  const { problem, onSubmit } = useSubmit(async (fields) => {
    const jwt = jwtIn(String(fields.get('jwt')));
    if (!jwt) throw new Error('That is not a JWT. One starts with eyJ and has three parts, joined by dots.');
    signIn(jwt);
  });
  return (
    <main class="gate">
      <form class="card" onSubmit={onSubmit}>
        <Brand />
        <h1>Sign in</h1>
        <label class="field">
          Your JWT
          <input name="jwt" type="password" autocomplete="off" required autofocus />
        </label>
        <Problem text={problem ?? refusal} />
        <button type="submit" class="primary solid">
          Sign in
        </button>
        <p class="muted">
          It is kept for this tab only. Ask an admin for a sign-in link, get a JWT from your identity provider, or run{' '}
          <code>phone-fabric admin-jwt</code> on the server.
        </p>
      </form>
    </main>
  );
}
