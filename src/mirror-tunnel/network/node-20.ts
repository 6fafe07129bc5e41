// libp2p calls this, and Node 20 lacks it. Without it every dial fails with a misleading ECONNRESET.
Promise.withResolvers ??= <Value>() => {
  const parts = {} as PromiseWithResolvers<Value>
  parts.promise = new Promise<Value>((resolve, reject) => Object.assign(parts, { resolve, reject }))
  return parts
}

export {}
