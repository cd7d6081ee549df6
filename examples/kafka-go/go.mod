module example/kafka-go

go 1.27

require github.com/segmentio/kafka-go v0.4.51

require (
	github.com/klauspost/compress v1.21.1 // indirect
	github.com/pierrec/lz4/v4 v4.2.1 // indirect
)
