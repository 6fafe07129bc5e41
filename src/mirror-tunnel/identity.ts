import type { Store } from '../local-broker/store/store.js'

interface Identity {
  id: string
  /** The Ed25519 key, in libp2p's encoding and base64. */
  privateKey: string
}

/** The host's id, which is its public key. The key is made on first use, so a lone host never loads libp2p again. */
export async function hostIdOf(store: Store): Promise<string> {
  const known = store.recall<Identity>('identity')
  if (known) return known.id
  const { generateKeyPair, privateKeyToProtobuf } = await import('@libp2p/crypto/keys')
  const key = await generateKeyPair('Ed25519')
  const identity = {
    id: key.publicKey.toString(),
    privateKey: Buffer.from(privateKeyToProtobuf(key)).toString('base64'),
  }
  store.remember('identity', identity)
  return identity.id
}

export async function privateKeyOf(store: Store) {
  const { privateKeyFromProtobuf } = await import('@libp2p/crypto/keys')
  return privateKeyFromProtobuf(Buffer.from(store.recall<Identity>('identity')?.privateKey ?? '', 'base64'))
}
