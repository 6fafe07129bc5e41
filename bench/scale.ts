import { type Host, startHost } from '../test/support/hosts.js'
import { fillStore } from './support/fill-store.js'
import { interleave, type Suite, timed, within } from './support/frame.js'
import { keepReplying, medianOf, roundTrip, samples } from './support/talk.js'

const PAIRS = 100

async function talkers(host: Host) {
  const [asker, worker] = [await host.agent('asker'), await host.agent('worker')]
  keepReplying(worker)
  return {
    ids: [asker.id, worker.id] as const,
    'Request to reply': () => roundTrip(asker, '@worker'),
    list_peers: () => asker.call('list_peers'),
    "A panel's load": () => host.api('GET', `/sessions/${asker.id}/exchanges`),
  }
}

export const suite: Suite = async (report) => {
  const [emptyHost, fullHost] = await Promise.all([startHost('empty'), startHost('full')])
  const [empty, full] = [await talkers(emptyHost), await talkers(fullHost)]
  await fullHost.cli('down')
  await fillStore(fullHost.home, ...full.ids, 1_000_000)
  await fullHost.up()
  for (const work of ['Request to reply', 'list_peers', "A panel's load"] as const) {
    for (const host of [empty, full]) await samples(300, host[work])
    const times = await interleave(7, { empty: medianOf(50, empty[work]), full: medianOf(50, full[work]) })
    report({
      work: `${work} with 1,000,000 stored messages`,
      unit: 'ms',
      ...within(1.5, times.full, 'a new store', times.empty),
    })
  }
  await fullHost.cli('down')

  const pairs = []
  for (let index = 0; index < PAIRS; index++) {
    const [asker, worker] = await Promise.all([emptyHost.agent(`a${index}`), emptyHost.agent(`w${index}`)])
    keepReplying(worker)
    pairs.push(() => roundTrip(asker, `@w${index}`))
  }
  const rate = (some: (() => unknown)[], each: number) => async () =>
    (some.length * each * 1000) / (await timed(() => Promise.all(some.map((pair) => samples(each, pair)))))
  await rate(pairs, 50)()
  const { one, many } = await interleave(5, { one: rate(pairs.slice(0, 1), 1000), many: rate(pairs, 20) })
  report({
    ...{
      work: `${PAIRS} pairs talking at once`,
      unit: 'exchanges/s',
      ours: many,
      baseline: { name: 'one pair', value: one },
    },
    ...{ target: 'at least 2x', met: many >= 2 * one },
  })
}
