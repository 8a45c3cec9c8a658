import { type App, button, text } from '../app.js';
import { type Account, signInForm, signOutButton } from './sign-in.js';

/** What any installed APK turns into: enough for a tester's whole job. */
export function sampleApp(packageName: string): App<Account> {
  const lastPart = packageName.slice(packageName.lastIndexOf('.') + 1);
  const name = lastPart.charAt(0).toUpperCase() + lastPart.slice(1);
  return {
    package: packageName,
    name,
    colour: '#c5442a',
    factoryData: { signedIn: false },
    asksAtFirstLaunch: true,
    page: (_name, context) => ({
      title: name,
      widgets: [
        ...(context.data.signedIn ? [text('welcome', 'Welcome'), signOutButton(context)] : signInForm(context)),
        button('crash', 'Crash', () => context.crash('java.lang.IllegalStateException: the Crash button was pressed')),
        text('permission', `Camera: ${context.permission}`),
      ],
    }),
  };
}
