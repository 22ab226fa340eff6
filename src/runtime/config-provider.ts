import { isDeepStrictEqual } from 'node:util';
import { type Clock, systemClock } from '../common/clock';
import type { Config } from '../config/schema';
import { type Cluster, connectCluster } from '../rabbitmq/cluster';
import { tlsDigest } from '../rabbitmq/tls';

type ConfigSubscriber = (config: Config) => void | Promise<void>;

/** Holds the config that is in force, and a client for each of its clusters. Read them at each use; keep no copy. */
export class ConfigProvider {
  private current: { config: Config; clusters: Cluster[] };
  /** Of the TLS files that each client was made with. */
  private readonly tlsDigests = new WeakMap<Cluster, string>();
  private readonly subscribers = new Set<ConfigSubscriber>();
  private readonly preparations: ConfigSubscriber[] = [];

  constructor(
    config: Config,
    private readonly now: Clock = systemClock,
  ) {
    this.current = { config, clusters: this.connect(config, []) };
  }

  get config(): Config {
    return this.current.config;
  }

  get clusters(): Cluster[] {
    return this.current.clusters;
  }

  /** A digest of the TLS files that have changed since their client was made, or '' if none has. `replace` takes them up. */
  newTlsDigest(): string {
    return this.clusters
      .map((cluster) => {
        const digest = tlsDigest(cluster.settings);
        return digest === this.tlsDigests.get(cluster) ? '' : digest;
      })
      .join('');
  }

  /** Subscribers are called after each replacement, in the order in which they subscribed. Returns the unsubscribe. */
  subscribe(subscriber: ConfigSubscriber): () => void {
    this.subscribers.add(subscriber);
    return () => void this.subscribers.delete(subscriber);
  }

  /** Runs `prepare` on the config in force, and on each later one before it takes effect, as to load code that it needs. */
  async prepareEach(prepare: ConfigSubscriber): Promise<void> {
    this.preparations.push(prepare);
    await prepare(this.config);
  }

  /**
   * Puts a parsed config in force, and resolves once every subscriber has applied it. If a cluster's client cannot be
   * made, as with an unreadable TLS file, it rejects and the old config stays in force, whole.
   */
  async replace(config: Config): Promise<void> {
    const clusters = this.connect(config, this.clusters);
    for (const prepare of this.preparations) await prepare(config);
    this.current = { config: { ...config, channelNames: this.config.channelNames }, clusters };
    await Promise.all([...this.subscribers].map(async (subscriber) => subscriber(this.config)));
  }

  /** Records what Slack calls a channel. It outlasts replacements, and subscribers are not called. */
  setChannelName(id: string, name: string | null): void {
    const { config, clusters } = this.current;
    if (config.channelNames?.[id] === name) return;
    this.current = { config: { ...config, channelNames: { ...config.channelNames, [id]: name } }, clusters };
  }

  /** A cluster whose settings and TLS files are the same keeps its client, and so its caches and its request budget. */
  private connect(config: Config, existing: Cluster[]): Cluster[] {
    return Object.entries(config.clusters).map(([name, settings]) => {
      const digest = tlsDigest(settings);
      const same = existing.find((cluster) => cluster.name === name && isDeepStrictEqual(cluster.settings, settings));
      if (same && this.tlsDigests.get(same) === digest) return same;
      const cluster = connectCluster(name, settings, this.now);
      this.tlsDigests.set(cluster, digest);
      return cluster;
    });
  }
}
