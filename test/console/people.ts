import { expect, test } from 'vitest';
import { textOf } from './browser.js';
import {
  admin,
  button,
  clientFor,
  fabric,
  fill,
  link,
  mcpCredentials,
  mint,
  notice,
  outsideJwt,
  poll,
  press,
  region,
  type Size,
  savePicture,
  signIn,
  tabs,
} from './rig.js';

export function people(size: Size) {
  test('an admin registers an owner, whose sign-in works until they are suspended', async () => {
    const name = `Ünal ${size}`;
    const tab = await signIn(fabric.adminJwt, 'owners', size);
    const { page } = tab;
    await press(button(page, 'Register an owner'));
    await fill(page, { Name: 'admin' });
    await press(button(page, 'Register'));
    await textOf(page.getByRole('alert')).toBe('Name: admin is registered already.');
    await fill(page, { Name: name });
    await savePicture(page, 'register');
    await press(button(page, 'Register'));
    await press(button(page, 'Issue'));
    const jwt = new URL(await region(page, 'Sign-in link').locator('pre').innerText()).hash.replace('#jwt=', '');
    await press(button(page, 'Done'));
    expect((await clientFor({ jwt }).me()).permissions).toEqual(['phone.use', 'authz.delegate', 'phone.persist']);

    const other = await signIn(jwt, undefined, size === 'desk' ? 'phone' : 'desk');
    other.expectsFailedRequests = true;
    await page.getByRole('searchbox').fill(name.toLowerCase());
    await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
    await savePicture(page, 'owners');
    await press(button(page, `Edit ${name}`));
    await press(page.getByLabel('Suspended'));
    await press(button(page, 'Save'));
    await notice(page).toBe(`Changed ${name}.`);
    await poll(other.page);
    await textOf(other.page.locator('.banner')).toMatch(/^You are suspended\./);
  });

  test('an outside provider’s JWT signs in, and any other paste is explained without HTTP', async () => {
    const subject = `kim-${size}`;
    await admin.putPrincipal(`ext:${subject}`, { permissions: ['phone.use', 'authz.delegate'] });
    const tab = tabs[size];
    const { page } = tab;
    tab.expectsFailedRequests = true;
    const paste = async (text: string) => {
      await page.getByLabel('Your JWT').fill(text);
      await press(button(page, 'Sign in'));
    };
    const refusals = [
      ['att_notajwt', /^That is not a JWT\./],
      [await outsideJwt(subject, 'mail'), /^The JWT's "aud" claim is not accepted here\. Sign in with another\.$/],
      [(await fabric.grant()).jwt, /^That is an agent’s JWT/],
    ] as const;
    for (const [text, message] of refusals) {
      await paste(text);
      await textOf(page.getByRole('alert')).toMatch(message);
    }

    await paste(` "Bearer ${await outsideJwt(subject)}" `);
    await press(link(page, 'Tokens'));
    await mint(page, { Agent: 'scribe', Apps: 'Notes' });
    expect((await clientFor(await mcpCredentials(page)).me()).token.issuer).toBe(`ext:${subject}`);
  });
}
