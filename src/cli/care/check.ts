import { describeError, Refusal } from '../../model/errors.js'

export interface Check {
  name: string
  /** False makes `doctor` fail. A check that is ok may still have a remedy, as advice. */
  ok: boolean
  detail: string
  remedy?: string | undefined
}

export type Finding = Omit<Check, 'name'>

export const fine = (detail: string, remedy?: string): Finding => ({ ok: true, detail, remedy })
export const fault = (detail: string, remedy: string): Finding => ({ ok: false, detail, remedy })

/** One check that throws must not hide the others. A refusal carries its own next step. */
export async function check(name: string, remedy: string, find: () => Finding | Promise<Finding>): Promise<Check> {
  try {
    return { name, ...(await find()) }
  } catch (error) {
    const detail = describeError(error).replace(/\s*\n\s*/g, ' ')
    const [, cause, nextStep] = (error instanceof Refusal && /^(.+\.) ([A-Z].+)$/.exec(detail)) || []
    return { name, ...fault(cause ?? detail, nextStep ?? remedy) }
  }
}
