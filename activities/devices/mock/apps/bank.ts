import {
  type App,
  button,
  type Context,
  field,
  MAIN_PAGE,
  type Page,
  prepend,
  problem,
  text,
  viewedHost,
  type Widget,
} from '../app.js';
import { type BankAccount, signInPage } from './bank-sign-in.js';
import { signOutButton } from './sign-in.js';

interface Data extends BankAccount {
  balanceCents: number;
  transfers: { recipient: string; cents: number }[];
}

const dollars = (cents: number) => `$${(cents / 100).toFixed(2)}`;

function account(context: Context<Data>): Page {
  const { data, open } = context;
  const rows = data.transfers.map(({ recipient, cents }) => ({ title: `Sent ${dollars(cents)} to ${recipient}` }));
  return {
    title: 'Bank',
    widgets: [
      text('balance', `Balance: ${dollars(data.balanceCents)}`),
      button('transfer', 'Transfer', () => open('TransferActivity')),
      signOutButton(context),
      { kind: 'list', id: 'transfers', rows, typed: true },
    ],
  };
}

function transfer({ data, values, nowMs, close }: Context<Data>): Page {
  const send = () => {
    const { recipient, amount = '' } = values;
    const cents = Math.round(100 * Number(/^\$?(\d+(\.\d\d?)?)$/.exec(amount.trim())?.[1]));
    if (!recipient) values.problem = 'Enter a recipient';
    else if (!(cents > 0)) values.problem = 'Enter an amount such as 12.50';
    else if (cents > data.balanceCents) values.problem = 'Not enough money';
    else {
      data.balanceCents -= cents;
      prepend(data.transfers, { recipient, cents });
      close();
    }
  };
  const extras: Widget[] = [
    { kind: 'icon', id: 'quick_pay', onTap: send },
    { kind: 'slide', id: 'slide_to_pay', text: 'Slide to pay', onSlide: send },
    text('clock', `Bank time ${new Date(nowMs).toISOString().slice(11, 19)}`),
  ];
  return {
    title: 'New transfer',
    widgets: [
      field('recipient', 'Recipient'),
      field('amount', 'Amount', { onEnter: send }),
      button('send', 'Send', send),
      ...(data.twoFactor ? extras : []),
      ...problem(values),
    ],
  };
}

export const bank: App<Data> = {
  package: 'com.example.bank',
  name: 'Bank',
  colour: '#1b7a43',
  factoryData: { signedIn: false, balanceCents: 125_000, transfers: [] },
  page(name, context) {
    if (!context.data.signedIn) return signInPage(context);
    return name === MAIN_PAGE ? account(context) : transfer(context);
  },
  route: (intent) => (viewedHost(intent) === 'bank.example.com' ? { page: MAIN_PAGE } : undefined),
};
