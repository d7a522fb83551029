package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/fault"
)

const (
	bucket = "rankfold"
	stream = "KV_" + bucket

	// format is the version of a stored record.
	format = 1

	mostReplicas = 3
	// peerPatience is how long the servers of a cluster that is starting may take to find each other.
	peerPatience = 3 * time.Second
)

// The server's codes that package jetstream has no name for.
const (
	codeNoPeers      jetstream.ErrorCode = 10005
	codeUnavailable  jetstream.ErrorCode = 10008
	codeNotClustered jetstream.ErrorCode = 10074
	codeOffline      jetstream.ErrorCode = 10118
	codeWriteAhead   jetstream.ErrorCode = 10164 // another write to the key is under way
)

type stored struct {
	Format int `json:"format"`
	roster.Record
}

// JetStream is the key of a job's name in the bucket "rankfold". One goroutine at a time may use it.
type JetStream struct {
	conn   *nats.Conn
	job    string
	log    *slog.Logger
	js     jetstream.JetStream
	leader nats.JetStreamContext // package jetstream lets any replica answer a read, however far behind
	kv     jetstream.KeyValue    // nil until the first read

	shortOfPeers time.Time // since when a cluster has lacked the servers for a new bucket
}

// NewJetStream returns a job's ledger. Its first read opens the bucket, or creates it.
func NewJetStream(conn *nats.Conn, job string, log *slog.Logger) (*JetStream, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	leader, err := conn.JetStream()
	if err != nil {
		return nil, err
	}
	return &JetStream{conn: conn, job: job, log: log, js: js, leader: leader}, nil
}

func (l *JetStream) subject() string { return "$KV." + bucket + "." + l.job }

// Read implements Ledger.
func (l *JetStream) Read(ctx context.Context) (roster.Entry, error) {
	if l.kv == nil {
		if err := l.open(ctx); err != nil {
			return roster.Entry{}, l.explain(err)
		}
	}
	msg, err := l.leader.GetLastMsg(stream, l.subject(), nats.Context(ctx))
	switch {
	case errors.Is(err, nats.ErrMsgNotFound):
		return roster.Entry{}, nil
	case errors.Is(err, nats.ErrStreamNotFound) || isDisabled(err):
		return roster.Entry{}, &Refusal{Err: fmt.Errorf("the JetStream bucket %q has vanished: %w", bucket, err)}
	case err != nil:
		return roster.Entry{}, l.explain(err)
	case len(msg.Data) == 0: // the mark of a deletion
		return roster.Entry{Revision: msg.Sequence}, nil
	}
	var s stored
	if json.Unmarshal(msg.Data, &s) != nil || s.Format != format || s.Serial == 0 || len(s.Members) > roster.MaxMembers {
		err := fmt.Errorf("%w: the key %s in the JetStream bucket %q holds no record of format %d", fault.ErrUnsupported, l.job, bucket, format)
		return roster.Entry{}, &Refusal{Err: err, Final: true}
	}
	return roster.Entry{Revision: msg.Sequence, Record: s.Record}, nil
}

// Write implements Ledger.
func (l *JetStream) Write(ctx context.Context, r roster.Record, replaces uint64) (uint64, error) {
	data, err := json.Marshal(stored{format, r})
	if err != nil {
		return 0, err
	}
	revision, err := l.kv.Update(ctx, l.job, data, replaces)
	if err != nil {
		return 0, l.explain(err)
	}
	return revision, nil
}

func (l *JetStream) open(ctx context.Context) (err error) {
	l.kv, err = l.js.KeyValue(ctx, bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		l.kv, err = l.create(ctx)
	}
	if isDisabled(err) {
		const cure = `start nats-server with -js and give the account JetStream, or let "rankfold run" embed its own`
		return &Refusal{Err: fmt.Errorf("%w: an elastic group needs JetStream, which this NATS server does not offer; %s", fault.ErrUnsupported, cure), Final: true}
	}
	return err
}

// create makes the bucket with as many replicas as the servers allow.
func (l *JetStream) create(ctx context.Context) (kv jetstream.KeyValue, err error) {
	for replicas := mostReplicas; replicas > 0; replicas-- {
		kv, err = l.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, Description: "rankfold's elastic groups", Replicas: replicas})
		switch codeOf(err) {
		case jetstream.JSErrCodeStreamNameInUse:
			return l.js.KeyValue(ctx, bucket)
		case codeNotClustered:
			continue // a single server takes only one replica
		case codeNoPeers:
			if l.shortOfPeers.IsZero() {
				l.shortOfPeers = time.Now()
			}
			if time.Since(l.shortOfPeers) < peerPatience {
				return nil, err
			}
			l.log.Warn("the cluster cannot hold the JetStream bucket's replicas", "replicas", replicas, "cause", err)
		default:
			return kv, err
		}
	}
	return nil, err
}

// explain makes a Refusal of an error that waiting will not cure.
func (l *JetStream) explain(err error) error {
	if _, refused := errors.AsType[*Refusal](err); refused {
		return err
	}
	// The server does not answer a request that it bars. It only tells the connection.
	if last := l.conn.LastError(); errors.Is(err, context.DeadlineExceeded) && l.isAboutBucket(last) {
		return &Refusal{Err: Barred(l.job, last), Final: l.kv == nil}
	}
	switch codeOf(err) {
	case 0, jetstream.JSErrCodeStreamWrongLastSequence, codeWriteAhead, codeUnavailable, codeOffline, codeNoPeers:
		return err
	}
	return &Refusal{Err: fmt.Errorf("JetStream refuses the bucket %q: %w", bucket, err)}
}

// Barred adds to a server's refusal of a subject the permissions that a member needs.
func Barred(job string, refusal error) error {
	return fmt.Errorf("%w; besides rankfold.%[2]s.>, a member must be allowed to publish to $KV.%[3]s.%[2]s, $JS.API.STREAM.INFO.%[4]s and "+
		"$JS.API.STREAM.MSG.GET.%[4]s, and to $JS.API.INFO and $JS.API.STREAM.CREATE.%[4]s unless the bucket %[3]q exists; "+
		"a lent connection must also hear its inbox", refusal, job, bucket, stream)
}

func (l *JetStream) isAboutBucket(err error) bool {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return false
	}
	subjects := []string{stream, "$KV." + bucket, "$JS.API.INFO", cmp.Or(l.conn.Opts.InboxPrefix, nats.InboxPrefix)}
	return slices.ContainsFunc(subjects, func(subject string) bool { return strings.Contains(err.Error(), subject) })
}

func isDisabled(err error) bool {
	code := codeOf(err)
	return errors.Is(err, nats.ErrNoResponders) || code == jetstream.JSErrCodeJetStreamNotEnabled || code == jetstream.JSErrCodeJetStreamNotEnabledForAccount
}

// codeOf returns the server's code for an error, or 0.
func codeOf(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}
