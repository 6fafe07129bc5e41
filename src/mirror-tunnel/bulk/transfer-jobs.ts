import { readArchive, writeArchive } from '../../local-broker/files/archive.js'
import type { Position } from '../../local-broker/files/entries.js'
import type { JobContext } from '../../local-broker/files/job.js'
import { Landing } from '../../local-broker/files/landing.js'
import { Source } from '../../local-broker/files/source.js'
import { Refusal } from '../../model/errors.js'
import type { Parcel } from '../../model/parcel.js'
import { Compressor } from './compressor.js'
import { FRAME, frame, refusalFrame } from './frames.js'
import { Inlet } from './inlet.js'
import { answerLane, type LanePlan } from './lane.js'
import { Outlet } from './outlet.js'
import type { FetchRequest } from './request.js'

export async function send(input: { folder: string; from: Position; lane?: LanePlan }, context: JobContext) {
  const outlet = new Outlet(context, input.lane)
  const sendArchive = async (source: Source) => {
    const compressor = new Compressor(outlet.pace)
    for await (const chunk of writeArchive(source, input.from, context.progress)) {
      context.signal.throwIfAborted()
      await outlet.write(compressor.frameFor(chunk))
    }
    return frame(FRAME.end)
  }
  try {
    const last = await Source.use(input.folder, sendArchive).catch((error) => {
      if (error instanceof Refusal) return refusalFrame(error)
      throw error
    })
    await outlet.write(last)
    await outlet.linger()
  } finally {
    outlet.close()
  }
}

export async function receive(input: { folder: string; parcel: Parcel; lane?: LanePlan }, context: JobContext) {
  const { folder, parcel, lane } = input
  const inlet = new Inlet(context, lane)
  try {
    const names = await Landing.run(folder, parcel, context.signal, async (landing) => {
      const ticket = lane && { id: lane.id, key: lane.key }
      const request: FetchRequest = { parcelId: parcel.id, from: landing.position, lane: ticket }
      context.send(Buffer.from(`${JSON.stringify(request)}\n`))
      await readArchive(inlet.chunks(), landing, context.progress)
    })
    context.progress(parcel.bytes)
    return { names }
  } finally {
    inlet.close()
  }
}

export async function acceptLane(head: Uint8Array, { socket }: JobContext): Promise<void> {
  if (socket && !socket.destroyed) await answerLane(socket, head)
}
