import { button, type Context, field, problem, type Widget } from '../app.js';

export interface Account {
  signedIn: boolean;
}

/** Takes any password but an empty one, and keeps none. An app that checks passwords gives its own `submit`. */
export function signInForm({ data, values, resetForm, log }: Context<Account>, submit?: () => void): Widget[] {
  const signIn = () => {
    if (!values.password) {
      values.problem = 'Enter your password';
      return;
    }
    log(`Signing in as ${values.username ?? 'nobody'}`);
    if (submit) return submit();
    data.signedIn = true;
    resetForm();
  };
  return [
    field('username', 'Username'),
    field('password', 'Password', { password: !values.passwordShown, onEnter: signIn }),
    button('sign_in', 'Sign in', signIn),
    ...problem(values),
  ];
}

export function signOutButton({ data }: Context<Account>): Widget {
  return button('sign_out', 'Sign out', () => {
    data.signedIn = false;
  });
}
