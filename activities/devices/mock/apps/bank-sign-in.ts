import { TOTP } from 'otpauth';
import { button, type Context, field, type Page, problem } from '../app.js';
import { type Account, signInForm } from './sign-in.js';

/** The one account whose password and one-time code the Bank checks. These are public: see docs/mock-phone.md. */
export const TWO_FACTOR_ACCOUNT = {
  username: 'two-factor',
  password: 'Kq7!vzR2#x',
  totpKey: 'MOCKBANKTOTPKEY2MOCKBANKTOTPKEY2',
};

export interface BankAccount extends Account {
  /** Whether the account that last signed in is the two-factor one. */
  twoFactor?: boolean;
}

function finishSignIn({ data, resetForm }: Context<BankAccount>, twoFactor: boolean): void {
  Object.assign(data, { signedIn: true, twoFactor });
  resetForm();
}

function codePage(context: Context<BankAccount>): Page {
  const { values, nowMs } = context;
  const verify = () => {
    const totp = new TOTP({ secret: TWO_FACTOR_ACCOUNT.totpKey });
    const code = values.code ?? '';
    if (/^\d{6}$/.test(code) && totp.validate({ token: code, timestamp: nowMs }) !== null) finishSignIn(context, true);
    else values.problem = 'Wrong code';
  };
  return {
    title: 'Bank',
    widgets: [
      field('code', 'One-time code', { onEnter: verify }),
      button('verify', 'Verify', verify),
      ...problem(values),
    ],
  };
}

export function signInPage(context: Context<BankAccount>): Page {
  const { values } = context;
  if (values.needsCode) return codePage(context);
  const submit = () => {
    if (values.username !== TWO_FACTOR_ACCOUNT.username) finishSignIn(context, false);
    else if (values.password !== TWO_FACTOR_ACCOUNT.password) values.problem = 'Wrong password';
    else context.resetForm({ needsCode: 'yes' });
  };
  const toggle = button('show_password', values.passwordShown ? 'Hide password' : 'Show password', () => {
    values.passwordShown = values.passwordShown ? '' : 'yes';
  });
  return { title: 'Bank', widgets: [...signInForm(context, submit), toggle] };
}
