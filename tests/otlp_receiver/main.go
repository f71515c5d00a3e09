// The OpenTelemetry Collector's OTLP receiver, on a free loopback port, with nothing behind it.
//
// It prints lines of JSON: first the receiver's log entry that names its endpoint, then one for each request that
// reaches the pipeline. A request with the header "X-Throttle: SECONDS" is throttled, the first time for each value.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/featuregate"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	metrics "go.opentelemetry.io/otel/metric/noop"
	traces "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

type request struct {
	Headers  map[string][]string `json:"headers"`
	Profiles json.RawMessage     `json:"profiles"`
	Encoded  []byte              `json:"encoded"` // As the Collector would pass it on.
}

type host struct{}

func (host) GetExtensions() map[component.ID]component.Component { return nil }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

var throttled sync.Map

func consume(ctx context.Context, profiles pprofile.Profiles) error {
	headers := client.FromContext(ctx).Metadata
	for _, seconds := range headers.Get("x-throttle") {
		if _, again := throttled.LoadOrStore(seconds, true); !again {
			delay := &errdetails.RetryInfo{RetryDelay: durationpb.New(must(time.ParseDuration(seconds + "s")))}
			return must(status.New(codes.ResourceExhausted, "the queue is full").WithDetails(delay)).Err()
		}
	}
	seen := request{
		Headers:  map[string][]string{},
		Profiles: must((&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)),
		Encoded:  must((&pprofile.ProtoMarshaler{}).MarshalProfiles(profiles)),
	}
	for name := range headers.Keys() {
		seen.Headers[name] = headers.Get(name)
	}
	return json.NewEncoder(os.Stdout).Encode(seen)
}

func main() {
	check(featuregate.GlobalRegistry().Set("receiver.otlp.rejectInvalidUTF8", true))
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	server := &config.Protocols.HTTP.GetOrInsertDefault().ServerConfig
	server.NetAddr.Endpoint = "127.0.0.1:0"
	server.IncludeMetadata = true

	settings := receiver.Settings{ID: component.NewID(factory.Type())}
	settings.Logger = zap.NewExample(zap.IncreaseLevel(zap.InfoLevel))
	settings.TracerProvider = traces.NewTracerProvider()
	settings.MeterProvider = metrics.NewMeterProvider()
	ctx := context.Background()
	check(must(factory.CreateProfiles(ctx, settings, config, must(xconsumer.NewProfiles(consume)))).Start(ctx, host{}))
	must(io.Copy(io.Discard, os.Stdin)) // So it can't outlive the test.
}
