//! The AWS adapter and the Lambda function, against moto, mocks and recordings.

mod harness;
