import { expect, test } from 'vitest';
import { delegate } from '../support/agent.js';
import { textOf } from './browser.js';
import { admin, fabric, go, inView, lease, poll, region, type Size, savePicture, signIn, steps } from './rig.js';

export function figures(size: Size) {
  test('a token shows what it can really spend, and an ended session its final budget', async () => {
    const parent = await lease({ subject: 'lead', budget: 12 });
    await delegate(fabric, parent, { subject: 'helper', budget: 8 });
    await parent.phone.end();
    await (await parent.agent.start()).batch(Array(4).fill({ type: 'home' }));

    const { page } = await signIn(fabric.adminJwt, `tokens/${parent.tokenId}`, size);
    const child = page.locator('.derived .token');
    await textOf(child).toMatch(/passed on by lead, for owner_.*Can spend\s+5 of 8.*Expires in.*\w{3} \d+, \d{4}/s);
    expect(await page.locator('.twist').count()).toBe(1);
    await savePicture(page, 'tokens');
    await admin.putPrincipal(parent.owner.id, { permissions: [], suspended: true });
    await poll(page);
    await textOf(child).toMatch(/helper\s+suspended/);

    await go(page, `#/sessions/${parent.phone.id}`);
    await textOf(page.locator('.tiles')).toMatch(/Budget left\s+10\b/);
  });

  test('the newest step and the screen are in view together, and the drawing breaks no word', async () => {
    const { owner, phone } = await lease({ caveats: {} });
    await phone.act({ type: 'home', observe: 'text' });
    const { page } = await signIn(owner.jwt, `sessions/${phone.id}`, size);
    await textOf(region(page, 'Last screen seen')).toContain('Messages');
    await savePicture(page, 'in-view');
    expect([await inView(steps(page).first()), await inView(page.locator('.handset'))]).toEqual([true, true]);

    const words = await page.locator('.node bdi').evaluateAll((labels) =>
      labels.flatMap(({ firstChild: text, parentElement: box }) =>
        [...(text?.nodeValue ?? '').matchAll(/\S+/g)].map(({ 0: word, index }) => {
          const range = new Range();
          range.setStart(text, index);
          range.setEnd(text, index + word.length);
          const pieces = range.getClientRects();
          return { word, whole: pieces.length === 1 && pieces[0].width <= box.clientWidth + 1 };
        }),
      ),
    );
    expect(words.length).toBeGreaterThan(5);
    expect(words.filter(({ whole }) => !whole)).toEqual([]);
  });
}
