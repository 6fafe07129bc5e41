import { afterAll, beforeAll, expect, test } from 'vitest'
import { stopHosts } from './support/hosts.js'
import { InProcessHost } from './support/in-process.js'
import { DAY, fill, numbers, range } from './timeline-support.js'

afterAll(stopHosts)

const host = new InProcessHost('studio')
const seqs = async (filter: Record<string, string>) =>
  numbers(await host.api('GET', `/timeline?${new URLSearchParams(filter)}`))

beforeAll(async () => {
  await host.up()
  host.clock.jump(-3 * DAY)
  const special = [
    { workspace: 'Café', host: 'Mini', decision: 'withheld' },
    { workspace: '支付', from: '@退款', event: 'steer' },
    { workspace: 'cafe', detail: "100%_sure ' OR 1=1" },
  ]
  fill(host, 3, (index) => special[index]!)
  host.clock.jump(3 * DAY)
  fill(host, 1497, (index) => ({ decision: index % 500 === 0 ? 'denied' : 'relayed' }))
})

test('names and text match however they are typed, and are never patterns', async () => {
  expect(await seqs({ workspace: ' CAFE\u0301 ' })).toEqual([1])
  expect(await seqs({ workspace: 'ＣＡＦＥ' })).toEqual([3])
  expect(await seqs({ host: 'mini', decision: 'Withheld' })).toEqual([1])
  expect(await seqs({ host: 'mini', decision: 'relayed' })).toEqual([])
  expect(await seqs({ event: 'steer', host: '' })).toEqual([2])
  expect(await seqs({ text: '＠退' })).toEqual([2])
  for (const text of ['%', '_', "' or 1=1"]) expect(await seqs({ text })).toEqual([3])
})

test('pages go back with no gap and no repeat', async () => {
  const seen: number[] = []
  for (
    let page = await seqs({ limit: '333' });
    page.length > 0;
    page = await seqs({ limit: '333', before: `${page[0]}` })
  ) {
    seen.unshift(...page)
  }
  expect(seen).toEqual(range(1, 1500))
  expect(await seqs({ decision: 'denied', limit: '2' })).toEqual([504, 1004])
  expect(await seqs({ after: '1498' })).toEqual([1499, 1500])
})

test('the command takes ages, local dates and zoned times', async () => {
  expect(numbers(await host.cli('timeline', '--until', '2d'))).toEqual([1, 2, 3])
  expect(await host.cli('timeline', '--since', '24h')).toHaveLength(1497)
  const [{ time }] = await host.api('GET', '/timeline?before=2')
  const inTokyo = (ms: number) => new Date(ms + 9 * 3_600_000).toISOString().slice(0, 16).replace('T', ' ')
  const around = ['--since', inTokyo(time), '--until', inTokyo(time + 300_000)]
  const { stdout } = await host.run(['timeline', '--json', ...around], { env: { TZ: 'Asia/Tokyo' } })
  expect(numbers(JSON.parse(stdout))).toEqual([1, 2, 3])
  expect(await seqs({ until: new Date(time + DAY).toISOString() })).toEqual([1, 2, 3])
})

test('a bad filter is refused, not ignored', async () => {
  for (const flags of [
    ['--since', 'soon'],
    ['--until', '2027-02-30'],
    ['--export', 'xml'],
    ['--verify', '--host', 'a'],
  ]) {
    expect(await host.run(['timeline', ...flags])).toMatchObject({ code: 1, stdout: '' })
  }
  for (const query of ['limit=0', 'limit=10001', 'since=yesterday', 'decison=denied']) {
    expect((await host.api('GET', `/timeline?${query}`)).error.code).toBe('invalid')
  }
})

test('the table says that there is more, and --json and exports hold everything', async () => {
  expect((await host.run(['timeline'])).stdout).toContain('Add --before 1451')
  const all = await host.cli('timeline')
  expect(numbers(all)).toEqual(range(1, 1500))
  const { stdout } = await host.run(['timeline', '--export', 'jsonl'])
  expect(
    stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(all)
  expect(numbers(await host.cli('timeline', '--decision', 'denied', '-n', '2'))).toEqual([504, 1004])
  expect(await host.cli('timeline', '--text', 'nowhere', '-n', '2')).toEqual([])
})

test('a viewer can read, export and verify, and sees nothing of the collector', async () => {
  const headers = { authorization: `Bearer ${(await host.cli('token', '--view-only')).token}` }
  const get = (path: string) => fetch(`${host.url}/v1/timeline${path}`, { headers })
  const csv = await get('/export?format=csv&decision=withheld')
  expect(csv.headers.get('content-disposition')).toBe('attachment; filename="timeline.csv"')
  expect((await csv.text()).split('\r\n')).toHaveLength(3)
  expect(await Promise.all(['', '/verify', '/forwarding'].map(async (it) => (await get(it)).status))).toEqual([
    200, 200, 403,
  ])
})

test('in CSV, text stays text', async () => {
  const cells = {
    '=1+1': "'=1+1",
    ' -2+3': "' -2+3",
    '@nick': "'@nick",
    '＝SUM(A1)': "'＝SUM(A1)",
    '\t=1': `"'\t'=1"`,
    'a;=1+1': `"a;'=1+1"`,
    '007': "'007",
    '1-2': "'1-2",
    TRUE: "'TRUE",
    "'quoted": "''quoted",
    'say "hi",\nthen 你好': '"say ""hi"",\nthen 你好"',
    '\x1b[2J\r': '\ufffd[2J\ufffd',
  }
  const other = await new InProcessHost('mini').up()
  const texts = Object.keys(cells)
  fill(other, texts.length, (index) => ({ detail: texts[index] }))
  const [header, ...lines] = (await other.run(['timeline', '--export', 'csv'])).stdout.trimEnd().split('\r\n')
  expect(header).toBe('\ufeffseq,time,engine,event,decision,workspace,host,sender,recipient,exchangeId,detail,hash')
  expect(lines.map((line) => /,,,,,,(.*),\w{64}$/s.exec(line)?.[1])).toEqual(Object.values(cells))
})

test('a long search or check gives way to other work', async () => {
  const busy = await new InProcessHost('busy').up()
  fill(busy, 20_000)
  for (const path of ['/timeline?text=nowhere', '/timeline/verify']) {
    const order: string[] = []
    const long = busy.api('GET', path).then(() => order.push('long'))
    for (let call = 0; call < 3; call++) await busy.api('GET', '/status')
    order.push('short')
    await long
    expect(order).toEqual(['short', 'long'])
  }
})
